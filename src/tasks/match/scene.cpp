#include "tasks/match/scene.h"

#include "tasks/match/search/cleaning.h"
#include "tasks/match/search/noise.h"

namespace voxmill {
namespace {

/// In voxels: 3.5 deviations of the widest Gaussian, within limits.
Index kernel_radius(const FilterOptions& settings, double voxel_size) {
  const double widest = std::max(settings.lowpass.value_or(0), settings.highpass.value_or(0));
  const double least = settings.whiten ? Whitening::patch_side / 2.0 : 8;
  return static_cast<Index>(std::clamp(std::ceil(3.5 * 0.1874 * widest / voxel_size), least, 48.0));
}

}  // namespace

Optics::Optics(const Scene& scene, Context& context, bool always) : tomogram(scene.tomogram) {
  const Filters& filters = scene.filters;
  const FilterOptions& settings = filters.settings;
  const bool cleans = filters.convolves_tomogram() || settings.suppress_beads;
  const NoiseLevel noise = cleans || always ? measure_noise(scene.tomogram, context) : NoiseLevel{};
  typical = noise.median;
  Cleaning::Recipe recipe{.centre = noise.median,
                          .keeps_holes = scene.score == Score::mcc || scene.score == Score::cc};
  const auto clean = [&] {
    tomogram = scene.tomogram.cleaned(std::make_shared<Cleaning>(
        recipe, scene.tomogram.shape(), context.memory() - context.baseline()));
  };
  if (settings.suppress_beads && noise.deviation > 0) {
    recipe.limit = *settings.suppress_beads * noise.deviation;
    clean();
  }
  if (filters.convolves_tomogram()) {
    const auto whitening =
        settings.whiten ? std::optional(Whitening(tomogram, context)) : std::nullopt;
    recipe.gain = [settings, whitening, size = scene.voxel_size](double k) {
      return band_pass(settings, k / size) * (whitening ? (*whitening)(k) : 1);
    };
    recipe.radius = kernel_radius(settings, scene.voxel_size);
    typical *= recipe.gain(0);
    clean();
  }
  if (!filters.filters_template()) return;
  response = [gain = recipe.gain, microscope = microscope_response(filters, scene.voxel_size)](
                 const Frequency& k, const Shape& box) {
    return microscope(k, box) * (gain ? gain(std::hypot(k[0], k[1], k[2])) : 1);
  };
}

SearchInputs Optics::inputs(const Scene& scene, MaskedPatch particle,
                            std::vector<Rotation> rotations) const {
  return {tomogram,
          scene.target_mask,
          Particle(std::move(particle), scene.score, scene.order, response),
          std::move(rotations),
          scene.float64,
          typical,
          scene.cpu_fallback};
}

}  // namespace voxmill
