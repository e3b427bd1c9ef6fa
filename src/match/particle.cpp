#include "match/particle.h"

#include <numeric>

#include "base/error.h"
#include "device/weights.h"

namespace voxmill {
namespace {

constexpr std::array<std::string_view, 4> score_names{"flc", "cc", "lcc", "mcc"};
/// Headers give one voxel size with different last digits.
constexpr double same_size = 1e-3;

Patch read_patch(const Input& input, std::string_view role, const Context& context) {
  Patch patch(input.shape());
  Context reading = quiet_context(context, input.reading_bytes(context));
  input.read(patch.view(), reading);
  if (!std::ranges::all_of(patch.values, [](double value) { return std::isfinite(value); })) {
    fail(ErrorKind::mismatch, "{} holds NaN or infinite values.", role);
  }
  return patch;
}

Patch read_mask(const Input& mask, const Input& particle, const Context& context) {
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

double zoom_ratio(const Input& tomogram, const Input& particle, const Context& context) {
  const auto wanted = tomogram.voxel_size();
  const auto given = particle.voxel_size();
  if (wanted && !given)
    context.note("the template states no voxel size, and is taken to have the tomogram's.");
  if (!wanted || !given || std::abs(*given / *wanted - 1) <= same_size) return 1;
  context.note(fmt::format(
      "the template is resampled from voxels of {:.6g} angstroms to the tomogram's {:.6g}.", *given,
      *wanted));
  return *given / *wanted;
}

void check_fit(const Input& tomogram, const Input& particle, double ratio) {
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

Particle::Particle(const Input& tomogram, const Input& particle, const std::optional<Input>& mask,
                   Score score, int order, const Context& context)
    : score_(score), order_(order) {
  const double ratio = zoom_ratio(tomogram, particle, context);
  Patch patch = naming(particle.file(), [&] {
    check_fit(tomogram, particle, ratio);
    // It is held whole as it comes, and then so is the mask.
    const auto voxels = static_cast<double>(product(particle.shape()));
    loading_bytes_ = static_cast<Index>(8 * voxels * (1 + ratio + 4 * std::pow(ratio, 3))) +
                     particle.reading_bytes(context);
    if (loading_bytes_ > 16 * mebibyte && loading_bytes_ + context.baseline() > context.memory()) {
      fail(
          ErrorKind::memory,
          "a memory budget of {} is too small for a template of {}. Bin it, or allow at least {}M.",
          format_bytes(context.memory()), particle.info().format(particle.shape()),
          ceil_div(loading_bytes_ + context.baseline(), mebibyte));
    }
    return read_patch(particle, "the template", context);
  });
  if (ratio != 1) patch = zoom_template(std::move(patch), ratio);
  if (mask) mask_ = naming(mask->file(), [&] { return read_mask(*mask, particle, context); });
  if (ratio != 1 && mask) mask_ = zoom_mask(std::move(mask_), ratio);
  if (!mask && normalises()) patch = pad_to_cube(patch);
  if (!mask) mask_ = soft_sphere(patch);
  if (mask && !normalises())
    context.note(fmt::format("{} uses no mask, except for the default step and distance.",
                             score_name(score)));
  spherical_ = is_spherical(mask_);
  divide_by_sum(mask_.values);

  const auto [least, greatest] = std::ranges::minmax(patch.values);
  scale_ = std::max(-least, greatest);
  for (double& value : patch.values) value /= scale_;
  if (least == greatest ||
      (normalises() && weighted_moments(patch.values, mask_.values).second < 1e-9)) {
    naming(particle.file(), [&, constant = least == greatest] {
      fail(ErrorKind::mismatch, "the template is constant{}, so there is nothing to look for.",
           constant ? "" : " under the mask");
    });
  }
  kernel_shape_ = patch.shape;
  for (const int axis : spatial_axes) {
    if (score == Score::lcc && (axis != axis_z || !patch.is_plane())) kernel_shape_[axis] += 2;
  }
  copy(patch.view(), splines_.emplace_back(shape(), DType::float64, order, true).voxels());
  splines_[0].prefilter(1);
  if (!spherical_)
    copy(mask_.view(), splines_.emplace_back(shape(), DType::float64, order, false).voxels());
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
  // The tomogram's Laplacian is folded into the kernel, which is the same and spares a pass.
  const Probe::Form form = normalises()           ? Probe::Form::standardised
                           : score_ == Score::lcc ? Probe::Form::laplacians
                                                  : Probe::Form::plain;
  return {form, order_, splines_[0].coefficients(), mask_.view(),
          spherical_ ? std::nullopt : std::optional(splines_[1].coefficients())};
}

Index Particle::shared_bytes() const {
  return 3 * Spline::bytes(shape(), DType::float64, order_, true);
}

}  // namespace voxmill
