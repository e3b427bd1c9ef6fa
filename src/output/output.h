#pragma once

#include "engine/context.h"
#include "output/target.h"
#include "pyramid/write_settings.h"
#include "store/staging.h"

namespace voxmill {

/// Stages an output, and moves it into place once it is complete.
class Output {
 public:
  /// Throws if the target is not to be written; see Target::check. Nothing is touched yet.
  Output(Target target, const WriteSettings& settings, std::vector<Path> inputs, Path copied);

  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  /// Opens the staging folder. It resumes an unfinished output of the same plan, if there is one.
  Journal& begin(const Json& plan, const std::optional<Part>& part = {});
  /// Packs the content if it is to be an archive, has `sync` put it on the disk, and moves it into
  /// place. For a part of a run it does nothing.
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
  std::optional<Journal> remote_;  ///< On S3 there is no staging folder, but only a journal.
};

}  // namespace voxmill
