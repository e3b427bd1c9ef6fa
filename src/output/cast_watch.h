#pragma once

#include <map>
#include <mutex>

#include "engine/context.h"
#include "volume/chain.h"

namespace voxmill {

/// Finds out whether casts destroy the data. It looks at voxels as they come by to be cast, so
/// nothing is read for it. Thread-safe; the images of a plate share one.
class CastWatch {
 public:
  /// The same voxels and steps. They must not be computed after this watch is gone. With `labels`,
  /// a cast that changes one throws.
  Chain watched(const Chain& volume, bool labels);
  /// Says what has been lost so far, if that is much.
  void report(const Context& context) const;

 private:
  class Sampler;

  /// What one cast has met.
  struct Sample {
    // Of all voxels.
    Index count = 0;
    Index clipped = 0;
    double min = std::numeric_limits<double>::infinity();  ///< The least finite value.
    double max = -std::numeric_limits<double>::infinity();

    // Of about a million floats, in rows spread over the volume. Those on a GPU are left out.
    Index not_zero = 0;
    Index tiny = 0;  ///< Of those: the ones that round to at most 2, either way.
    Index fractional = 0;
  };

  /// A cast's place among the steps, and its type.
  using Place = std::pair<std::size_t, DType>;

  void add(const Place& place, const Sample& more);
  static void report(DType dtype, const Sample& sample, const Context& context);

  mutable std::mutex mutex_;
  std::map<Place, Sample> samples_;
  std::optional<DType> unfilled_;  ///< A signed type to which normalised values are cast.
};

}  // namespace voxmill
