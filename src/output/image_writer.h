#pragma once

#include "engine/jobs.h"
#include "output/moved_tables.h"
#include "pyramid/new_image.h"
#include "statistics/gathering.h"
#include "volume/state.h"

namespace voxmill {

/// Writes a volume as an OME-Zarr image, with what belongs to the image that it came from: labels,
/// other members and attributes. Making one plans all of it, and touches no file.
class ImageWriter {
 public:
  /// Into `folder`, which becomes the output that messages call `output`. For `cuts`, see Jobs.
  ImageWriter(const Volume::State& volume, const Path& folder, const WriteOptions& options,
              std::string_view name, std::string_view output, Context& context, bool cuts,
              const LabelledImage* labelled = nullptr);

  const Jobs& jobs() const { return *work_; }
  void run(Journal* journal);
  void sync(const Path& path) { work_->sync(path); }
  Report report() const { return work_->report(summary_); }

 private:
  void add_labels(const Volume::State& volume, WriteOptions options);
  void inherit(const Volume::State& volume, const WriteOptions& options);
  void add_statistics();

  Path folder_;
  Context& context_;
  Info info_;
  std::vector<NewImage> images_;  ///< The image, and then its labels.
  std::optional<zarr::Node> labels_;
  StorePtr input_;
  std::vector<std::string> members_;  ///< Of the input, to be copied.
  Path collection_;                   ///< Of bioformats2raw, if it wraps just this image.
  std::optional<MovedTables> tables_;
  Quantiles old_quantiles_;       ///< The input's, if its voxels are written as they are.
  bool keeps_quantiles_ = false;  ///< Whether those are ours, and known to be current.
  std::optional<Gathering> gathering_;
  std::unique_ptr<Jobs> work_;
  std::string summary_;
};

/// For a journal's plan.
Json describe_layout(const WriteOptions& options);

/// "output  64 x 512 x 512 uint16, 32 MiB". Throws if there is no voxel.
std::string describe_output(const Info& info);

/// Tells the user of axes whose voxel size is not known.
void note_missing_sizes(const Info& info, const Context& context);

/// Copies a member of a Zarr group that means nothing to us, and tells if readers may not find it.
void carry_member(const Store& from, const Store& to, const std::string& key, int format,
                  Context& context);

}  // namespace voxmill
