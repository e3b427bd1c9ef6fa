#pragma once

#include <map>
#include <mutex>

#include "engine/context.h"
#include "volume/chain.h"

namespace voxmill {

/// Finds out whether casts destroy the data. It looks at voxels on their way to be cast, so nothing
/// is read for it. It is thread-safe, and the images of a plate share one.
class CastWatch {
 public:
  /// Returns the same volume with its casts watched, which must not be computed once this watch is
  /// gone. With `labels`, no step mixes voxels, and a cast that would change a label throws.
  Chain watched(const Chain& volume, bool labels);
  /// Tells the user what the casts have lost so far, if that is much.
  void report(const Context& context) const;

 private:
  class Sampler;

  /// The voxels that one cast has been given.
  struct Sample {
    // These cover all voxels.
    Index count = 0;
    Index clipped = 0;
    double min = std::numeric_limits<double>::infinity();  ///< The least finite value.
    double max = -std::numeric_limits<double>::infinity();

    // These cover about a million floats, in rows spread over the volume. Voxels on a GPU are left
    // out.
    Index not_zero = 0;
    Index tiny = 0;  ///< The voxels that are not zero, and round to at most 2 in magnitude.
    Index fractional = 0;
  };

  /// A cast's position among the steps, and the type that it casts to.
  using Place = std::pair<std::size_t, DType>;

  void add(const Place& place, const Sample& more);
  static void report(DType dtype, const Sample& sample, const Context& context);

  mutable std::mutex mutex_;
  std::map<Place, Sample> samples_;
  std::optional<DType> signed_target_;  ///< A signed type to which normalised values are cast.
};

}  // namespace voxmill
