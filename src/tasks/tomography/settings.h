#pragma once

#include "base/json/json.h"
#include "device/correction.h"
#include "voxmill/scan.h"

namespace voxmill::tomography {

enum class CurrentRule : std::uint8_t { off, per_flat, nearest, interpolated };
inline constexpr std::array<std::string_view, 4> current_rule_names{"off", "per-flat", "nearest",
                                                                    "interpolated"};

/// FlatFieldOptions, checked.
struct Settings {
  explicit Settings(const FlatFieldOptions& given);

  FlatFieldOptions options;
  bool linear = true;
  std::optional<CurrentRule> current;  ///< Not set: per flat, if all currents are known.
  FrameMethod flat_method = FrameMethod::median;
  FrameMethod dark_method = FrameMethod::mean;
};

}  // namespace voxmill::tomography
