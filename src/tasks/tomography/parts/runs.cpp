#include "tasks/tomography/parts/runs.h"

#include <numeric>

#include "base/text.h"

namespace voxmill::tomography {
namespace {

/// Some beamlines leave the time of a dark unfilled.
bool is_time(const std::optional<double>& exposure) {
  return exposure > 0 && std::isfinite(exposure.value_or(0));
}

/// Returns about the share by which two exposure times differ.
double mismatch(const std::optional<double>& a, const std::optional<double>& b) {
  return std::abs(std::log(a.value_or(1) / b.value_or(1)));
}

constexpr double same_time = 0.1;

template <class Wanted>
Blend blend_among(const std::vector<Moment>& runs, Index position, bool linear,
                  const Wanted& wanted) {
  std::optional<std::size_t> before;
  std::optional<std::size_t> after;
  for (std::size_t k = 0; k < runs.size() && !after; ++k) {
    if (wanted(runs[k])) (runs[k].position <= position ? before : after) = k;
  }
  Blend blend{{before.value_or(after.value_or(0)), after.value_or(before.value_or(0))}};
  const auto at = [&](std::size_t k) { return static_cast<double>(runs[blend.entry[k]].position); };
  if (before && after) blend.weight = (static_cast<double>(position) - at(0)) / (at(1) - at(0));
  if (linear && blend.weight > 0) return blend;
  blend.entry.fill(blend.entry[std::exchange(blend.weight, 0) >= 0.5 ? 1 : 0]);
  return blend;
}

}  // namespace

double median_of_known(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return std::numeric_limits<double>::quiet_NaN();
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

bool exposures_differ(const std::optional<double>& a, const std::optional<double>& b) {
  return is_time(a) && is_time(b) && mismatch(a, b) > same_time;
}

std::string name_frames(const std::vector<Index>& numbers) {
  constexpr std::size_t most_named = 8;
  std::vector<std::string> stretches;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    if (stretches.size() == most_named) {
      stretches.emplace_back("...");
      break;
    }
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    stretches.push_back(first == last ? fmt::to_string(numbers[first])
                                      : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return fmt::format("frame{} {}", numbers.size() == 1 ? "" : "s", fmt::join(stretches, ", "));
}

void throw_refusal(ErrorKind kind, const Remark& refusal) {
  throw Error(kind, refusal.code, refusal.text, refusal.option);
}

Blend blend_at(const std::vector<Moment>& runs, Index position, bool linear) {
  return blend_among(runs, position, linear, [](const Moment&) { return true; });
}

Blend blend_darks(const std::vector<Moment>& darks, const Moment& frame, bool linear) {
  constexpr double jitter = 0.02;
  constexpr double none = std::numeric_limits<double>::infinity();
  const int other_scan =
      std::ranges::count(darks, frame.other_scan, &Moment::other_scan) > 0 ? frame.other_scan : 0;
  const auto serves = [&](const Moment& dark) { return dark.other_scan == other_scan; };
  if (!is_time(frame.exposure)) return blend_among(darks, frame.position, linear, serves);

  // Blends, of the darks that `wanted` takes, those whose time is the closest to the frame's.
  const auto closest = [&](bool mixes, const auto& wanted) -> std::optional<Blend> {
    const auto distance = [&](const Moment& dark) {
      return serves(dark) && is_time(dark.exposure) && wanted(dark)
                 ? mismatch(dark.exposure, frame.exposure)
                 : none;
    };
    double least = none;
    for (const Moment& dark : darks) least = std::min(least, distance(dark));
    if (least == none) return std::nullopt;
    return blend_among(darks, frame.position, mixes,
                       [&](const Moment& dark) { return distance(dark) <= least + jitter; });
  };
  const auto any = [](const Moment&) { return true; };
  const std::optional<Blend> best = closest(linear, any);
  if (best && !exposures_differ(darks[best->entry[0]].exposure, frame.exposure)) return *best;
  const auto lacks_exposure = [&](const Moment& dark) {
    return serves(dark) && !is_time(dark.exposure);
  };
  if (!best || std::ranges::any_of(darks, lacks_exposure))
    return blend_among(darks, frame.position, linear, lacks_exposure);

  const std::size_t first = closest(false, any).value_or(Blend{}).entry[0];
  const std::optional<Blend> other = closest(false, [&](const Moment& dark) {
    return exposures_differ(dark.exposure, darks[first].exposure);
  });
  if (!other) return *best;
  const auto time = [&](std::size_t k) { return darks[k].exposure.value_or(0); };
  return {{first, other->entry[0]},
          (frame.exposure.value_or(0) - time(first)) / (time(other->entry[0]) - time(first))};
}

}  // namespace voxmill::tomography
