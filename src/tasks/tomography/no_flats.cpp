#include "tasks/tomography/no_flats.h"

#include <cmath>

#include "tasks/tomography/samples.h"

namespace voxmill::tomography {
namespace {

/// The value that only the brightest hundredth of the pixels exceeds.
float level_of_open_beam(const std::vector<Run>& probes, Context& context) {
  std::vector<float> values;
  for (const Run& probe : probes) {
    const Chain& frame = probe.whole ? *probe.whole : probe.frames;
    const SampleGrid grid(frame_shape(frame.info(), probe.name), std::ssize(probes));
    const Samples samples = Samples::read(frame, grid, context, probe.name);
    std::ranges::copy_if(samples.frame(0), std::back_inserter(values),
                         [](float value) { return std::isfinite(value); });
  }
  if (values.empty()) return 1;
  const auto high = values.begin() + std::ssize(values) * 99 / 100;
  std::ranges::nth_element(values, high);
  return *high;
}

}  // namespace

References make_even_references(const Shape& frame, const std::vector<Run>& probes,
                                const Settings& settings, Context* context) {
  // No transmission is this large, and the logarithm would clip it.
  constexpr float least_count = 10;
  References references{frame};
  references.darks.push_back({{}, Plane(frame)});
  references.flats.push_back({{}, Plane(frame)});
  if (context == nullptr) return references;
  context->reserve(references.byte_count());
  const bool needs_fractions = settings.options.minus_log || settings.options.paganin;
  const float level = needs_fractions ? level_of_open_beam(probes, *context) : 1;
  std::ranges::fill(references.flats[0].plane.pixels(), level < least_count ? 1 : level);
  references.are_read = true;
  if (level >= least_count) {
    context->note("beam_level_measured",
                  "the projections hold counts, and {:.6g} is taken for the open beam.", level);
  }
  return references;
}

}  // namespace voxmill::tomography
