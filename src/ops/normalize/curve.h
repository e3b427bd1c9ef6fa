#pragma once

#include "device/device.h"

namespace voxmill {

/// x becomes first + (last - first) * min(max(u, 0) ^ gamma, ceiling), with u = (x - low) / (high -
/// low), or 0 where those are equal.
struct Normalization {
  double low = 0;
  double high = 1;
  double gamma = 1;
  double ceiling = 1;
  double first = 0;
  double last = 1;
};

/// u = ((x - low) - low_rest) / width. In two parts, `low` keeps the digits of a double.
struct FloatRamp {
  float low = 0;
  float low_rest = 0;
  float width = 1;
};

/// Returns nothing for limits that floats cannot hold.
std::optional<FloatRamp> float_ramp(const Normalization& n);

/// Writes float32. `low` gives exactly `first` and `high` exactly `last`, and NaN stays NaN.
void apply_curve(const Device& device, const View& from, const View& to, const Normalization& n);
void apply_curve_on_cpu(const View& from, const View& to, const Normalization& n);

}  // namespace voxmill
