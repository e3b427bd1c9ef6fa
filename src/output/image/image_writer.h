#pragma once

#include "engine/jobs.h"
#include "output/image/moved_tables.h"
#include "pyramid/new_image.h"
#include "statistics/gathering.h"
#include "volume/state.h"

namespace voxmill {

/// Writes a volume as an OME-Zarr image, with the labels, other members and attributes of the image
/// that it came from. The constructor plans all of that, and changes no file.
class ImageWriter {
 public:
  /// The image is made in `folder`. `name` goes into its metadata, and messages call it `output`.
  /// `cuts` says whether the work may be cut into jobs. `labelled` is given when the image is
  /// labels.
  ImageWriter(const Volume::State& volume, const Path& folder, const WriteSettings& settings,
              std::string_view name, std::string_view output, Context& context, bool cuts,
              const LabelledImage* labelled = nullptr);

  const Jobs& jobs() const { return *work_; }
  void run(Journal* journal);
  void sync(const Path& path) { work_->sync(path); }
  Report report() const { return work_->report(summary_); }

 private:
  void add_labels(const Volume::State& volume, WriteSettings settings);
  void inherit(const Volume::State& volume, const WriteSettings& settings);
  void add_statistics();

  Path folder_;
  Context& context_;
  Info info_;
  std::vector<NewImage> images_;  ///< The image, and then its labels.
  std::optional<zarr::Node> labels_;
  StorePtr input_;
  std::vector<std::string> members_;  ///< The keys of the input's members that are to be copied.
  Path collection_;  ///< The bioformats2raw series around the input, if that has only this image.
  std::optional<MovedTables> tables_;
  Quantiles old_quantiles_;       ///< The input's quantiles, if its voxels are written unchanged.
  bool keeps_quantiles_ = false;  ///< Whether the input's quantiles are known to be current.
  std::optional<Gathering> gathering_;
  std::unique_ptr<Jobs> work_;
  std::string summary_;
};

/// Returns a line of the plan, as "output  64 x 512 x 512 uint16, 32 MiB". Throws if there is no
/// voxel.
std::string describe_output(const Info& info);

/// Tells the user of axes whose voxel size is not known.
void note_missing_sizes(const Info& info, const Context& context);

/// Copies a member of a Zarr group that voxmill does not interpret, and warns if readers may not
/// find it.
void copy_unknown_member(const Store& from, const Store& to, const std::string& key, int format,
                         Context& context);

}  // namespace voxmill
