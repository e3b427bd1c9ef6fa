#pragma once

#include "formats/ome_zarr/multiscale.h"
#include "ops/resample/resample.h"
#include "volume/chain.h"

// A reduction says how a level of a pyramid is made from the one before.

namespace voxmill {

/// A way to make a level: by blocks of voxels, or if `zoom` is set by interpolation.
struct Method {
  BlockMethod block = BlockMethod::mean;
  std::optional<Interpolation> zoom;

  std::string_view name() const { return zoom ? interpolation_name(*zoom) : method_name(block); }
  static std::optional<Method> find(std::string_view name);
  /// Returns the method `name`, or `usual` if that is empty. Throws if it does not suit the voxels.
  static Method choose(const Info& info, std::string_view name, const Method& usual);
};

/// The method that an image's metadata names. Zooms of other writers do not count, as they may
/// differ from voxmill's of the same name.
std::optional<Method> stated_method(const Multiscale& multiscale);

/// The zoom for shapes that no whole factors give: it must not mix labels or masks.
Interpolation usual_zoom(const Info& info);

struct Reduction {
  Shape shape = ones;
  /// The block's size, which a zoom ignores. The shape is the finer one divided by it, and rounded.
  Shape factors = ones;
  Method method;

  /// Finds how `method` makes `coarser` from `finer`. If no whole factors do, a zoom replaces a
  /// block method. Where several factors fit a short axis, the one nearest to the ratio of the
  /// scales is taken.
  static Reduction between(const Info& finer, const Info& coarser, const Method& method);

  /// The level's shape and geometry.
  Info after(const Info& finer) const;
  /// Returns a reduction by blocks if that gives the same voxels: a linear zoom by exactly 2 is a
  /// mean.
  Reduction simplest(const Shape& finer) const;
  /// The level, computed from `finer`.
  Chain apply(const Chain& finer) const;
};

/// Whether `coarser` can follow `finer`: it is longer on no axis, and has its times and channels.
bool can_follow(const Shape& finer, const Shape& coarser);

}  // namespace voxmill
