#include "tasks/match/template/particle.h"

#include <numeric>
#include <random>

#include "base/error.h"
#include "base/process/system.h"
#include "tasks/match/boxes.h"
#include "tasks/match/kernels/weights.h"

namespace voxmill::matching {
namespace {

constexpr std::array<std::string_view, 4> score_names{"flc", "cc", "lcc", "mcc"};
/// Voxel sizes that differ by less than this count as equal, since headers round them differently.
constexpr double same_size = 1e-3;

Patch read_mask(const VolumeReader& mask, const VolumeReader& particle, const Context& context) {
  if (mask.shape() != particle.shape()) {
    fail(ErrorKind::mismatch, "the mask is {}, but the template is {}. They must have one shape.",
         mask.info().format(mask.shape()), particle.info().format(particle.shape()));
  }
  Patch patch = read_patch(mask, "the mask", context);
  const auto [least, greatest] = std::ranges::minmax(patch.values);
  // Masks that were filtered or resampled ring a little.
  if (least < -0.05 * std::max(greatest, 0.0))
    fail(ErrorKind::mismatch, "the mask has negative values, down to {:.3g}.", least);
  if (greatest <= 0) fail(ErrorKind::mismatch, "the mask is empty: all of it is 0.");
  for (double& value : patch.values) value = std::max(value, 0.0) / greatest;
  return patch;
}

double zoom_ratio(const VolumeReader& tomogram, const VolumeReader& particle,
                  const Context& context) {
  const auto wanted = tomogram.voxel_size();
  const auto given = particle.voxel_size();
  if (wanted && !given)
    context.note("template_without_voxel_size",
                 "the template states no voxel size, and is taken to have the tomogram's.");
  if (!wanted || !given || std::abs(*given / *wanted - 1) <= same_size) return 1;
  context.note(
      "template_resampled",
      "the template is resampled from voxels of {:.6g} angstroms to the tomogram's {:.6g}.", *given,
      *wanted);
  return *given / *wanted;
}

void check_fit(const VolumeReader& tomogram, const VolumeReader& particle, double ratio) {
  const Shape& shape = particle.shape();
  if ((shape[axis_z] == 1) != (tomogram.shape()[axis_z] == 1) && shape[axis_z] == 1) {
    fail(ErrorKind::mismatch, "the template is a plane, but the tomogram is a volume.");
  }
  Shape zoomed = shape;
  for (const int axis : spatial_axes) {
    if (shape[axis] > 1)
      zoomed[axis] = std::llround(std::min(static_cast<double>(shape[axis]) * ratio, 1e15));
  }
  const std::string size =
      particle.info().format(zoomed) + (ratio == 1 ? "" : " at the tomogram's voxel size");
  if (std::ranges::any_of(spatial_axes,
                          [&](int axis) { return zoomed[axis] > tomogram.shape()[axis]; })) {
    fail(ErrorKind::mismatch, "the template is {}, and larger than the tomogram, which is {}.",
         size, tomogram.info().format(tomogram.shape()));
  }
  if (std::ranges::any_of(spatial_axes, [&](int axis) {
        return (axis != axis_z || shape[axis] > 1) && zoomed[axis] < 3;
      })) {
    fail(ErrorKind::mismatch, "the template is only {}. Check both voxel sizes.", size);
  }
}

}  // namespace

Patch read_patch(const VolumeReader& input, std::string_view role, const Context& context) {
  Patch patch(input.shape());
  Context reading = quiet_context(context, input.reading_bytes(context));
  input.read(patch.view(), reading);
  if (!std::ranges::all_of(patch.values, [](double value) { return std::isfinite(value); })) {
    fail(ErrorKind::mismatch, "{} holds NaN or infinite values.", role);
  }
  return patch;
}

std::string_view score_name(Score score) {
  return score_names.at(static_cast<std::size_t>(score));
}

Score parse_score(std::string_view name) {
  const auto* const found = std::ranges::find(score_names, name);
  if (found == score_names.end())
    fail(ErrorKind::invalid_argument, "'{}' is not a score. Choose from {}.", name,
         fmt::join(score_names, ", "));
  return static_cast<Score>(found - score_names.begin());
}

MaskedPatch load_template(const VolumeReader& tomogram, const VolumeReader& particle,
                          const std::optional<VolumeReader>& mask, Score score,
                          const Context& context) {
  MaskedPatch loaded;
  const double ratio = zoom_ratio(tomogram, particle, context);
  Patch patch = naming(particle.file(), [&] {
    check_fit(tomogram, particle, ratio);
    // The template is held whole at its own voxel size, and after it so is the mask.
    const auto voxels = static_cast<double>(product(particle.shape()));
    loaded.loading_bytes = static_cast<Index>(8 * voxels * (1 + ratio + 4 * std::pow(ratio, 3))) +
                           particle.reading_bytes(context);
    if (loaded.loading_bytes > 16 * mebibyte &&
        loaded.loading_bytes + context.baseline() > context.memory()) {
      fail({ErrorKind::memory, "template_too_large"},
           "a memory budget of {} is too small for a template of {}. Bin it, or allow at least "
           "`memory={}M`.",
           format_bytes(context.memory()), particle.info().format(particle.shape()),
           ceil_div(loaded.loading_bytes + context.baseline(), mebibyte));
    }
    return read_patch(particle, "the template", context);
  });
  if (ratio != 1) patch = zoom_template(std::move(patch), ratio);
  if (mask) loaded.mask = naming(mask->file(), [&] { return read_mask(*mask, particle, context); });
  if (ratio != 1 && mask) loaded.mask = zoom_mask(std::move(loaded.mask), ratio);
  if (!mask && normalises(score)) patch = pad_to_cube(patch);
  if (!mask) loaded.mask = soft_sphere(patch);
  if (mask && !normalises(score))
    context.warn("mask_unused", "{} uses no mask, except for the default step and distance.",
                 score_name(score));

  const auto [least, greatest] = std::ranges::minmax(patch.values);
  std::vector<double> values = patch.values;
  std::vector<double> weights = loaded.mask.values;
  for (double& value : values) value /= std::max(-least, greatest);
  divide_by_sum(weights);
  if (least == greatest || (normalises(score) && weighted_moments(values, weights).second < 1e-9)) {
    naming(particle.file(), [&, constant = least == greatest] {
      fail(ErrorKind::mismatch, "the template is constant{}, so there is nothing to look for.",
           constant ? "" : " under the mask");
    });
  }
  loaded.density = std::move(patch);
  if (loaded.loading_bytes > 16 * mebibyte) release_freed_memory();
  return loaded;
}

MaskedPatch MaskedPatch::inverted() const {
  MaskedPatch other = *this;
  for (double& value : other.density.values) value = -value;
  return other;
}

MaskedPatch MaskedPatch::mirrored() const {
  return {mirror_image(density, background(density)),
          is_spherical(mask) ? mask : mirror_image(mask, 0), loading_bytes};
}

MaskedPatch MaskedPatch::zoomed(double ratio) const {
  return {zoom_template(density, ratio), zoom_mask(mask, ratio), loading_bytes};
}

MaskedPatch MaskedPatch::scrambled() const {
  MaskedPatch other = *this;
  Fourier<double> own(density.shape);
  Fourier<double> noise(density.shape);
  own.load(density.view());
  std::mt19937 random;  // NOLINT(*-random-generator-seed): all runs must agree
  for (double& value : other.density.values) value = static_cast<double>(random());
  noise.load(other.density.view());
  own.analyse();
  noise.analyse();
  for (std::size_t i = 1; i < own.spectrum().size(); ++i)
    own.spectrum()[i] = std::polar(std::abs(own.spectrum()[i]), std::arg(noise.spectrum()[i]));
  own.synthesise();
  own.store(other.density.view());
  return other;
}

Particle::Particle(MaskedPatch given, Score score, int order, const Response& filter)
    : score_(score),
      order_(order),
      density_(std::move(given.density)),
      mask_(std::move(given.mask)),
      spherical_(is_spherical(mask_)),
      loading_bytes_(given.loading_bytes) {
  divide_by_sum(mask_.values);
  if (filter) prepare_filter(filter);
  Patch& patch = density_;
  const auto [least, greatest] = std::ranges::minmax(patch.values);
  scale_ = std::max({-least, greatest, std::numeric_limits<double>::min()});
  for (double& value : patch.values) value /= scale_;
  kernel_shape_ = patch.shape;
  for (const int axis : spatial_axes) {
    if (score == Score::lcc && (axis != axis_z || !patch.is_plane())) kernel_shape_[axis] += 2;
  }
  copy(patch.view(), splines_.emplace_back(shape(), DType::float64, order, true).voxels());
  splines_[0].prefilter(1);
  if (!spherical_)
    copy(mask_.view(), splines_.emplace_back(shape(), DType::float64, order, false).voxels());
}

void Particle::prepare_filter(const Response& filter) {
  // Rotating cuts off the box's corners, and a filter would spread that edge inwards. So the
  // background is subtracted, and only a sphere is kept.
  const double usual = background(density_);
  for (double& value : density_.values) value -= usual;
  Index reach = std::ranges::max(shape()) / 2 * (std::ranges::max(shape()) / 2);
  for_each_radius(shape(), [&](Index i, Index squared) {
    if (mask_.values[i] > 0) reach = std::max(reach, squared);
  });
  Patch support(shape());
  for_each_radius(shape(),
                  [&](Index i, Index squared) { support.values[i] = squared <= reach ? 1 : 0; });
  const Shape size = smooth_shape(shape());
  Fourier<double> work(size);
  work.for_each_frequency(
      [&](const Frequency& k, std::complex<double>& value) { value = filter(k, size); });
  work.synthesise();
  Patch spread(size);
  work.store(spread.view());
  filter_ = {std::move(support), std::move(spread)};
}

double Particle::mask_voxels() const {
  return 1 /
         std::inner_product(mask_.values.begin(), mask_.values.end(), mask_.values.begin(), 0.0);
}

Scoring Particle::scoring() const {
  if (score_ == Score::mcc) return Scoring::both_masks;
  return score_ == Score::flc && !spherical_ ? Scoring::moving_mask : Scoring::plain;
}

Probe Particle::probe() const {
  // The tomogram's Laplacian is folded into the kernel, which gives the same and saves a pass.
  const Probe::Form form = normalises()           ? Probe::Form::standardised
                           : score_ == Score::lcc ? Probe::Form::laplacians
                                                  : Probe::Form::plain;
  return {form,
          order_,
          splines_[0].coefficients(),
          mask_.view(),
          spherical_ ? std::nullopt : std::optional(splines_[1].coefficients()),
          filter_.empty() ? std::nullopt
                          : std::optional(Probe::Filter{filter_[0].view(), filter_[1].view()})};
}

Index Particle::shared_bytes() const {
  return 3 * Spline::bytes(shape(), DType::float64, order_, true) + 64 * filter_voxels();
}

}  // namespace voxmill::matching
