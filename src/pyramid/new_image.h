#pragma once

#include "pyramid/levels.h"
#include "pyramid/passes.h"
#include "pyramid/write_settings.h"

namespace voxmill {

/// An OME-Zarr image, laid out but not yet written.
struct NewImage {
  StorePtr store;
  std::vector<Pass> passes;
  std::string summary;  ///< A line for each level, as the plan shows it.
  zarr::Node group;
  /// The attributes of those levels that have any, by their paths.
  std::vector<std::pair<std::string, Json>> level_attributes;
  std::vector<std::string> paths;
  Reductions levels;

  /// Writes the metadata of the groups. Call it once the passes are complete.
  void write_groups() const;
};

/// What a label image takes from the image that it belongs to.
struct LabelledImage {
  Info info;  ///< The lists of chunks and shards that the user gave follow this volume's axes.
  Reductions levels;
  std::vector<std::string> paths;
  std::string version;  ///< The version of OME-Zarr.
};

/// Plans a new image in `store`, and writes nothing. The members of `history` go into its metadata,
/// to say how it was made.
NewImage lay_out_image(const Chain& volume, const StorePtr& store, const WriteSettings& settings,
                       std::string_view name, const Json& history, const Context& context,
                       const LabelledImage* labelled = nullptr);

}  // namespace voxmill
