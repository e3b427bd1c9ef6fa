#pragma once

#include "formats/ome_zarr/multiscale.h"
#include "ops/resample/resample.h"
#include "volume/chain.h"

// How a level of a pyramid comes from the one before.

namespace voxmill {

/// A block method, or if `zoom` is set a zoom method.
struct Method {
  BlockMethod block = BlockMethod::mean;
  std::optional<Interpolation> zoom;

  std::string_view name() const { return zoom ? interpolation_name(*zoom) : method_name(block); }
  static std::optional<Method> find(std::string_view name);
  /// The one that a user names, or `usual`. Throws if it does not suit the voxels.
  static Method choose(const Info& info, std::string_view name, const Method& usual);
};

/// The method that an image's metadata names. Other writers' zooms are not ours, whatever their
/// names.
std::optional<Method> stated_method(const Multiscale& multiscale);

/// The zoom for shapes that no whole factors give: it must not mix labels or masks.
Interpolation usual_zoom(const Info& info);

struct Reduction {
  Shape shape = ones;
  Shape factors = ones;  ///< Unless it is a zoom. The shape is the finer one over these, rounded.
  Method method;

  /// How `method` makes `coarser` of `finer`; a block method gives way to a zoom where no whole
  /// factors do. Short axes have several factors, and that nearest to the scales' ratio wins.
  static Reduction between(const Info& finer, const Info& coarser, const Method& method);

  /// The level's shape and geometry.
  Info after(const Info& finer) const;
  /// With the same voxels, by blocks if that can be: a linear zoom by exactly 2 is their mean.
  Reduction simplest(const Shape& finer) const;
  /// The level, computed from `finer`.
  Chain apply(const Chain& finer) const;
};

/// Whether `coarser` can follow `finer`: it is longer on no axis, and has its times and channels.
bool can_follow(const Shape& finer, const Shape& coarser);

}  // namespace voxmill
