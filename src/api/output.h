#pragma once

#include "api/target.h"
#include "engine/context.h"
#include "store/staging.h"

namespace voxmill {

/// The way of an output from its staging folder into place.
class Output {
 public:
  /// Throws if the target is not to be written; see Target::check. Nothing is touched yet.
  Output(Target target, const WriteOptions& options, std::vector<Path> inputs, Path copied);

  void begin(const Json& plan) { staging_.emplace(target_.staging_folder(), plan); }
  /// Packs the content if it is to be an archive, has `sync` put it on the disk, and moves it.
  void publish(Context& context, const std::function<void(const Path&)>& sync);

 private:
  void list_in_image() const;

  Target target_;
  std::string version_;
  bool overwrite_;
  std::vector<Path> inputs_;
  Path copied_;
  std::optional<Staging> staging_;
};

}  // namespace voxmill
