#include "tasks/match/template/templates.h"

#include "base/error.h"
#include "tasks/match/filters/filters.h"
#include "tasks/match/template/masks.h"

namespace voxmill::matching {
namespace {

/// The standard deviation of a Gaussian that passes half at a resolution of 1.
constexpr double deviation_per_resolution = 0.18739;

void require_room(double voxels, double bytes_each, const Context& context) {
  const double bytes = voxels * bytes_each + static_cast<double>(context.baseline());
  if (!(bytes <= static_cast<double>(context.memory()))) {
    fail({ErrorKind::memory, "template_too_large"},
         "a memory budget of {} is too small for a template of about {:.0f} voxels a side. Check "
         "the voxel sizes, or allow at least `memory={:.0f}M`.",
         format_bytes(context.memory()), std::cbrt(voxels), std::ceil(bytes / mebibyte));
  }
}

/// Returns the centre of mass and the sign of the density. Voxels of the other sign have no mass.
std::pair<std::array<double, rank>, double> centre_of_mass(const Patch& map) {
  double skew = 0;
  for (const double value : map.values) skew += value * value * value;
  const double sign = skew < 0 ? -1 : 1;
  std::array<double, rank> centre{};
  double total = 0;
  const double* value = map.values.data();
  for_each_position(Box::of(map.shape), [&](const Shape& at) {
    const double mass = std::max(sign * *value++, 0.0);
    total += mass;
    for (const int axis : spatial_axes) centre[axis] += mass * static_cast<double>(at[axis]);
  });
  if (!(total > 0)) fail(ErrorKind::mismatch, "it is constant, so there is nothing to look for.");
  for (double& part : centre) part /= total;
  return {centre, sign};
}

/// Centres, resamples and filters a map, and makes its mask. The map has a background of 0 and
/// voxels of `size`, and has been low-passed to `resolution`.
MaskedPatch centre_and_mask(Patch map, double size, double resolution,
                            const TemplateOptions& options, const Context& context) {
  const double voxel = options.voxel_size;
  const double lowpass = options.lowpass.value_or(2 * voxel);
  const auto [centre, sign] = centre_of_mass(map);
  double half = 0;
  for (const int axis : spatial_axes)
    half = std::max({half, centre[axis], static_cast<double>(map.shape[axis]) - centre[axis]});
  half = (half * size + 4 * deviation_per_resolution * lowpass) / voxel + 1;
  // Zooming goes an axis at a time, so it also needs room for the map after its first axis.
  const auto longest = static_cast<double>(std::ranges::max(map.shape));
  require_room(8 * half * half * half + (longest + 2 * half) * longest * longest / 4, 32, context);
  Patch density = zoom_about(std::move(map), size / voxel, centre,
                             2 * smooth_length(static_cast<Index>(half) + 1));
  const double rest = std::sqrt(std::max(lowpass * lowpass - resolution * resolution, 0.0)) / voxel;
  Convolution<double>(density.shape, [rest](const Frequency& k) {
    return gaussian_pass(std::hypot(k[0], k[1], k[2]), rest);
  }).apply(density.view(), density.view());
  const auto [least, greatest] = std::ranges::minmax(density.values);
  for (double& value : density.values) value /= sign > 0 ? greatest : least;
  if (options.mirror) density = mirror_image(density, 0);

  const MaskMaker maker(density, options);
  const Index side = options.box.value_or(2 * smooth_length(static_cast<Index>(maker.reach()) + 1));
  require_room(std::pow(side, 3), 40, context);
  if (static_cast<double>(side) < 2 * maker.reach()) {
    context.warn("box_cuts_mask", "a box of {} cuts the mask, which needs {:.0f}.", side,
                 2 * std::ceil(maker.reach()));
  }
  if (sign < 0) context.note("negative_density", "the map's density is negative.");
  MaskedPatch made{reframe(density, {1, 1, side, side, side}, 0), maker.make(side)};
  return (sign < 0) != options.invert ? made.inverted() : made;
}

}  // namespace

void check_template_options(const TemplateOptions& options) {
  if (!(options.voxel_size > 0) || std::isinf(options.voxel_size))
    fail(ErrorKind::invalid_argument, "a template needs the tomogram's voxel size, in angstroms.");
  if (options.box.value_or(4) < 4 || options.box.value_or(4) > 4096)
    fail(ErrorKind::invalid_argument, "the box must be from 4 to 4096 voxels.");
  if (!(options.lowpass.value_or(2 * options.voxel_size) >= 2 * options.voxel_size * (1 - 1e-3)))
    fail(ErrorKind::invalid_argument,
         "the low-pass cannot be finer than two voxels, {:.5g} angstroms.", 2 * options.voxel_size);
  if (const double size = options.map_voxel_size.value_or(1); !(size > 0) || std::isinf(size))
    fail(ErrorKind::invalid_argument, "`map_voxel_size=` must be a positive length in angstroms.");
  MaskMaker::check(options);
}

MaskedPatch template_of_map(const VolumeReader& map, const TemplateOptions& options,
                            const Context& context) {
  return naming(map.file(), [&] {
    const auto size = options.map_voxel_size ? options.map_voxel_size : map.voxel_size();
    if (!size)
      fail(ErrorKind::mismatch,
           "the map states no voxel size. Pass `map_voxel_size=`, in angstroms.");
    if (map.shape()[axis_z] == 1) fail(ErrorKind::mismatch, "the map is a plane, not a volume.");
    if (!options.assembly.empty())
      fail(ErrorKind::mismatch, "this is a map, and only an atomic model has assemblies.");
    if (*size > 1.001 * options.voxel_size) {
      context.warn("coarse_map",
                   "the map's voxels of {:.5g} angstroms are larger than the template's.", *size);
    }
    require_room(static_cast<double>(product(map.shape())), 16, context);
    Patch patch = read_patch(map, "the map", context);
    const double usual = background(patch);
    for (double& value : patch.values) value -= usual;
    return centre_and_mask(std::move(patch), *size, 0, options, context);
  });
}

/// Draws each atom as the finest Gaussian that the voxels can hold, on a grid of half their size.
MaskedPatch template_of_model(const Model& model, const TemplateOptions& options,
                              const Context& context) {
  constexpr Index radius = 4;
  constexpr double deviation = 4 * deviation_per_resolution;
  const double size = options.voxel_size / 2;
  Point first{};
  std::array<double, 3> lengths{};
  for (std::size_t i = 0; i < 3; ++i) {
    const auto [low, high] =
        std::ranges::minmax(model.atoms, {}, [i](const Atom& atom) { return atom.position.at(i); });
    first.at(i) = low.position.at(i) - radius * size;
    lengths.at(i) = (high.position.at(i) - first.at(i)) / size + radius + 2;
  }
  require_room(lengths[0] * lengths[1] * lengths[2], 16, context);
  Patch map({1, 1, static_cast<Index>(lengths[2]), static_cast<Index>(lengths[1]),
             static_cast<Index>(lengths[0])});
  for (const Atom& atom : model.atoms) {
    Shape corner{};
    std::array<std::array<double, 2 * radius>, 3> taps{};
    for (int i = 0; i < 3; ++i) {
      const double place = (atom.position.at(i) - first.at(i)) / size;
      corner.at(axis_x - i) = static_cast<Index>(place) - radius + 1;
      for (Index j = 0; j < 2 * radius; ++j) {
        const double off = (static_cast<double>(corner.at(axis_x - i) + j) - place) / deviation;
        taps.at(i).at(j) = std::exp(-off * off / 2);
      }
    }
    for (Index z = 0; z < 2 * radius; ++z) {
      for (Index y = 0; y < 2 * radius; ++y) {
        double* const row =
            &map.values[((corner[axis_z] + z) * map.shape[axis_y] + corner[axis_y] + y) *
                            map.shape[axis_x] +
                        corner[axis_x]];
        for (Index x = 0; x < 2 * radius; ++x)
          row[x] += atom.weight * taps[2][z] * taps[1][y] * taps[0][x];
      }
    }
  }
  return centre_and_mask(std::move(map), size, 2 * options.voxel_size, options, context);
}

}  // namespace voxmill::matching
