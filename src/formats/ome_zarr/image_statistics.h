#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "volume/info.h"

// The attribute `image_statistics` of a Zarr image, which the loaders of tracking datasets read.

namespace voxmill {

inline constexpr std::array usual_quantiles{0.0, 0.001, 0.01, 0.1, 0.9, 0.99, 0.999, 1.0};

/// The usual quantiles, and those that `more` has values for.
std::vector<double> usual_quantiles_and(const Quantiles& more);

/// What is not a finite number under a key that is one is passed over.
Quantiles read_quantiles(const Json& attributes);

/// Replaces the stored ones. The rest of `image_statistics` stays.
void write_quantiles(Json& attributes, const Quantiles& quantiles);

/// Other tools write keys with fewer digits, or with the noise of a float.
std::optional<double> find_quantile(const Quantiles& stored, double q);

}  // namespace voxmill
