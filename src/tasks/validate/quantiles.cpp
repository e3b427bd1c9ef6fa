#include "tasks/validate/quantiles.h"

#include "formats/ome_zarr/quantile_stamp.h"
#include "formats/open.h"
#include "statistics/measure.h"

namespace voxmill::validation {

void check_stored_quantiles(const Path& folder, const Findings& findings, Context& context) {
  const Json attributes =
      zarr::read_node(*open_store(folder), "").value_or(zarr::Node{}).attributes;
  const Quantiles stored = read_quantiles(attributes);
  if (stored.empty()) return;
  const Chain volume = open_input(folder, {}).volume;
  if (is_complex(volume.info().dtype)) return;
  const Quantiles found =
      measure({volume, context, folder.native()}, {.quantiles = usual_quantiles_and(stored)})
          .quantiles;
  // Other tools may have taken theirs from a sample, which misses the extremes.
  const bool is_ours = has_quantile_stamp(attributes);
  for (const auto& [q, value] : stored) {
    const double measured = found.at(q);
    const bool is_near = std::abs(value - measured) <= (found.at(0.999) - found.at(0.001)) / 2;
    if (value == measured || (!is_ours && (is_near || q < 0.001 || q > 0.999))) continue;
    const std::string message = phrase(
        "the stored quantile {} is {}, but that of level 0 is {}. Renew them with `stats store`.",
        q, value, measured);
    if (is_ours) {
      findings.error("wrong_quantile", "{}", message);
    } else {
      findings.warn("wrong_quantile", "{}", message);
    }
    return;
  }
}

}  // namespace voxmill::validation
