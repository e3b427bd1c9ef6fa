#pragma once

#include "engine/context.h"
#include "output/target.h"
#include "store/staging.h"

namespace voxmill {

/// The way of an output from its staging folder into place.
class Output {
 public:
  /// Throws if the target is not to be written; see Target::check. Nothing is touched yet.
  Output(Target target, const WriteOptions& options, std::vector<Path> inputs, Path copied);

  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  /// Goes on with an unfinished output of the same plan, if there is one.
  Journal& begin(const Json& plan, const std::optional<Part>& part = {});
  /// Packs the content if it is to be an archive, has `sync` put it on the disk, and moves it.
  /// A part leaves it as it is.
  void publish(Context& context, const std::function<void(const Path&)>& sync);

 private:
  void list_in_image() const;
  void clear_remote() const;

  Target target_;
  std::string version_;
  bool overwrite_;
  std::vector<Path> inputs_;
  Path copied_;
  std::optional<Staging> staging_;
  std::optional<Journal> remote_;  ///< In its place, on S3.
};

}  // namespace voxmill
