#pragma once

#include <mutex>

#include "engine/context.h"
#include "volume/chain.h"

namespace voxmill {

/// Finds out whether a cast to integers destroys the data. It samples about a million voxels, in
/// rows spread over the volume, as they come by to be cast: so nothing is read for it. Voxels on a
/// GPU are not looked at. Thread-safe; the images of a plate share one.
class CastWatch {
 public:
  /// The same voxels and steps. They must not be computed after this watch is gone.
  Chain watched(const Chain& volume, bool labels);
  /// Says what has been lost so far, if that is much.
  void report(const Context& context) const;

 private:
  class Sampler;

  /// Of finite values.
  struct Sample {
    Index count = 0;
    Index clipped = 0;
    Index not_zero = 0;
    Index tiny = 0;  ///< Of those: the ones that round to at most 2, either way.
    Index fractional = 0;
    double min = std::numeric_limits<double>::infinity();
    double max = -std::numeric_limits<double>::infinity();
  };

  void add(const Sample& more);

  mutable std::mutex mutex_;
  Sample sample_;
  DType dtype_ = DType::uint8;
  bool labels_ = false;
  bool normalised_ = false;
};

}  // namespace voxmill
