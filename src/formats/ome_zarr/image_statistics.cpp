#include "formats/ome_zarr/image_statistics.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace voxmill {

std::vector<double> usual_quantiles_and(const Quantiles& more) {
  std::vector<double> all(usual_quantiles.begin(), usual_quantiles.end());
  for (const auto& [q, value] : more) {
    if (std::ranges::count(usual_quantiles, q) == 0) all.push_back(q);
  }
  return all;
}

Quantiles read_quantiles(const Json& attributes) {
  const Json& stored = attributes["image_statistics"]["quantiles"];
  Quantiles quantiles;
  if (!stored.is_object()) return quantiles;
  for (const auto& [key, value] : stored.object("")) {
    const double q = to_real(key).value_or(-1);
    if (q >= 0 && q <= 1 && value.is_number() && std::isfinite(value.real("")))
      quantiles[q] = value.real("");
  }
  return quantiles;
}

void write_quantiles(Json& attributes, const Quantiles& quantiles) {
  Json::Object stored;
  for (const auto& [q, value] : quantiles) {
    if (std::isfinite(value)) stored.emplace_back(python_float(q), value);
  }
  if (stored.empty() && attributes["image_statistics"].is_null()) return;
  attributes.member("image_statistics").member("quantiles") = std::move(stored);
}

std::optional<double> find_quantile(const Quantiles& stored, double q) {
  if (stored.empty()) return std::nullopt;
  const auto distance = [q](const auto& entry) { return std::abs(entry.first - q); };
  const auto nearest = std::ranges::min_element(stored, {}, distance);
  return distance(*nearest) <= 1e-6 ? std::optional(nearest->second) : std::nullopt;
}

}  // namespace voxmill
