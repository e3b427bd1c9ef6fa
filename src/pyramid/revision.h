#pragma once

#include "formats/ome_zarr/image.h"
#include "pyramid/levels.h"
#include "zarr/array.h"

namespace voxmill {

/// In an image, while arrays are moved that its metadata does not list: a JSON list of their paths.
/// It tells the next run those of an interrupted one from the user's own.
inline constexpr std::string_view moving_file = "levels.partial";

/// A level that is to be written into an existing image.
struct RevisedLevel {
  Dataset dataset;
  zarr::Node node;
  Reduction reduction;
  bool exists = false;    ///< Whether the image has it, with this shape.
  bool reshaped = false;  ///< Whether it replaces a level of another shape.
};

/// What an image's levels are to become. Making one reads metadata and changes nothing.
struct Revision {
  zarr::Array base;  ///< The level that the others are made from.
  Info info;         ///< Of that level.
  Order order{};     ///< From the arrays' dimensions to t, c, z, y, x.
  Method method;
  std::size_t kept = 1;  ///< The base, and the levels before it.
  std::vector<RevisedLevel> levels;
  std::vector<std::string> dropped;  ///< Paths of levels that are no longer wanted.
};

/// For a label image, `labelled` holds the levels that its image is to have.
Revision revise(const ImageGroup& image, const PyramidOptions& options, const Context& context,
                const Reductions* labelled = nullptr);

/// How the first `count` levels of an image come from one another, as their shapes tell.
Reductions existing_levels(const ImageGroup& image, std::size_t count);

}  // namespace voxmill
