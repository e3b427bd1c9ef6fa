#pragma once

#include "base/json/json.h"
#include "tasks/tomography/kernels/medians.h"
#include "voxmill/scan.h"

namespace voxmill::tomography {

enum class CurrentRule : std::uint8_t { off, per_flat, nearest, interpolated };
inline constexpr std::array<std::string_view, 4> current_rule_names{"off", "per-flat", "nearest",
                                                                    "interpolated"};

/// The options of a correction, checked, and with their words turned into values.
struct Settings {
  explicit Settings(const FlatFieldOptions& given);

  FlatFieldOptions options;
  bool linear = true;
  /// If it is not set, the rule is per flat where all currents are known, and otherwise off.
  std::optional<CurrentRule> current;
  FrameMethod flat_method = FrameMethod::median;
  FrameMethod dark_method = FrameMethod::mean;
  std::optional<std::int64_t> distortion_tile;  ///< It is set only if the flat is to be moved.
};

}  // namespace voxmill::tomography
