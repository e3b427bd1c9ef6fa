#pragma once

#include "pyramid/levels.h"
#include "pyramid/passes.h"

namespace voxmill {

/// An OME-Zarr image, laid out but not yet written.
struct NewImage {
  StorePtr store;
  std::vector<Pass> passes;
  std::string summary;  ///< For people: a line for each level.
  zarr::Node group;
  std::vector<std::pair<std::string, Json>> level_attributes;  ///< By path; few images have any.
  std::vector<std::string> paths;
  Reductions levels;

  /// When the passes are complete.
  void write_groups() const;
};

/// What a label image takes from the image that it belongs to.
struct LabelledImage {
  Info info;  ///< Whose axes the options' lists go by.
  Reductions levels;
  std::vector<std::string> paths;
};

/// "0.5" or "0.4". Throws if the options name another.
std::string ome_version_of(const WriteOptions& options);

/// Whether they say how many levels there are, or their factors, shapes or paths.
bool chooses_levels(const WriteOptions& options);

/// The members of `history` go into the metadata, to say how the image was made.
NewImage lay_out_image(const Chain& volume, const StorePtr& store, const WriteOptions& options,
                       std::string_view name, const Json& history, const Context& context,
                       const LabelledImage* labelled = nullptr);

}  // namespace voxmill
