#pragma once

#include "engine/context.h"
#include "formats/zarr_image.h"
#include "zarr/array.h"

namespace voxmill {

/// In the image, where new levels are made.
inline constexpr std::string_view revision_folder = "pyramid.partial";

/// A level that is to be written into an existing image.
struct RevisedLevel {
  Dataset dataset;
  zarr::Node node;
  Shape shape = ones;     ///< In t, c, z, y, x, as the factors are.
  Shape factors = ones;   ///< From the level before.
  bool reshaped = false;  ///< Whether it replaces a level of another shape.
};

/// What an image's levels are to become. Making one reads metadata and changes nothing.
struct Revision {
  zarr::Array base;  ///< The level that the others are made from.
  Info info;         ///< Of that level.
  Order order{};     ///< From the arrays' dimensions to t, c, z, y, x.
  BlockMethod method = BlockMethod::mean;
  std::vector<RevisedLevel> levels;
  std::vector<std::string> dropped;  ///< Paths of levels beyond the number asked for.
};

Revision revise(const ImageGroup& image, const PyramidOptions& options, const Context& context);

}  // namespace voxmill
