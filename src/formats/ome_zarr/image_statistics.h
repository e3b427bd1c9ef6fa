#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "volume/info.h"

// The loaders of tracking datasets read the attribute `image_statistics` of a Zarr image.

namespace voxmill {

inline constexpr std::array usual_quantiles{0.0, 0.001, 0.01, 0.1, 0.9, 0.99, 0.999, 1.0};

/// Returns the usual quantiles, and those that `more` has values for.
std::vector<double> usual_quantiles_and(const Quantiles& more);

/// Reads the stored quantiles. It skips entries whose key or value is no finite number.
Quantiles read_quantiles(const Json& attributes);

/// Replaces the stored quantiles. The rest of `image_statistics` stays.
void write_quantiles(Json& attributes, const Quantiles& quantiles);

/// Looks up `q` with a tolerance, since other tools write keys with fewer digits or with rounding
/// errors.
std::optional<double> find_quantile(const Quantiles& stored, double q);

}  // namespace voxmill
