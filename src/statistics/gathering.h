#pragma once

#include "formats/ome_zarr/image_statistics.h"
#include "formats/ome_zarr/multiscale.h"
#include "statistics/value_counts.h"

namespace voxmill {

/// What the writer of an image learns of level 0 on the way, at no further read.
class Gathering {
 public:
  Gathering(const Info& info, const Context& context);

  /// These sinks must be given every voxel.
  const std::vector<SinkPtr>& sinks() const { return sinks_; }

  /// The usual quantiles and those in `more`, exactly. There are none for voxels of over 16 bits.
  Quantiles quantiles(const Quantiles& more) const;
  /// For each channel: its extremes, and the values that leave out a thousandth at either end.
  /// The channels of a colour picture share one.
  std::vector<DisplayWindow> windows(const Quantiles& found) const;

 private:
  class Counter;
  class Sampler;

  std::shared_ptr<Counter> counter_;
  std::shared_ptr<Sampler> sampler_;
  std::vector<SinkPtr> sinks_;
  DType dtype_;
  bool is_colour_;
};

}  // namespace voxmill
