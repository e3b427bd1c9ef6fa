#pragma once

#include "formats/ome_zarr/image.h"
#include "pyramid/levels.h"
#include "zarr/array.h"

namespace voxmill {

/// An image has this file while arrays are moved that its metadata does not list. It is a JSON list
/// of their paths, by which the next run tells an interrupted run's arrays from the user's own.
inline constexpr std::string_view moving_file = "levels.partial";

/// A level that is to be written into an existing image.
struct RevisedLevel {
  Dataset dataset;
  zarr::Node node;
  Reduction reduction;
  bool exists = false;    ///< Whether the image has it, with this shape.
  bool reshaped = false;  ///< Whether it replaces a level of another shape.
};

/// What an image's levels are to become. Planning this reads metadata and changes nothing.
struct Revision {
  zarr::Array base;  ///< The level that the others are made from.
  Info info;         ///< The shape and geometry of the base.
  Order order{};     ///< It maps the arrays' dimensions to t, c, z, y, x.
  Method method;
  /// The number of levels that stay as they are: the base and the finer ones.
  std::size_t kept = 1;
  std::vector<RevisedLevel> levels;
  std::vector<std::string> dropped;  ///< Paths of levels that are no longer wanted.
};

/// Plans the levels of an image. For a label image, `labelled` holds those that its image is to
/// have.
Revision revise(const ImageGroup& image, const PyramidOptions& options, const Context& context,
                const Reductions* labelled = nullptr);

/// How the first `count` levels of an image come from one another, as their shapes tell.
Reductions existing_levels(const ImageGroup& image, std::size_t count);

}  // namespace voxmill
