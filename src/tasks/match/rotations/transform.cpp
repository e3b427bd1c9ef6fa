#include "engine/parallel.h"
#include "engine/planner.h"
#include "output/arrays.h"
#include "tasks/match/rotations/quaternion.h"
#include "tasks/match/state.h"

namespace voxmill::matching {
namespace {

Resident checked_output(const ArrayView& out, const VolumeReader& input, std::string_view name) {
  const Info& info = input.info();
  if (out.shape != info.present(info.shape) ||
      (out.dtype != DType::float32 && out.dtype != DType::float64) || out.swapped) {
    fail(ErrorKind::mismatch,
         "{} must have shape ({}) and dtype float32 or float64, but has ({}) and {}.", name,
         fmt::join(info.present(info.shape), ", "), fmt::join(out.shape, ", "),
         dtype_name(out.dtype));
  }
  return view_of(out, info.present_axes());
}

/// Calls `action(position, value)` for each voxel.
template <class Action>
void for_each_value(const View& voxels, const Action& action) {
  for_each_position(voxels.box.with(axis_x, {0, 1}), [&](Shape at) {
    for (const std::byte* row = voxels.at(at); at[axis_x] < voxels.box.end[axis_x]; ++at[axis_x]) {
      action(at, voxels.dtype == DType::float32 ? reinterpret_cast<const float*>(row)[at[axis_x]]
                                                : reinterpret_cast<const double*>(row)[at[axis_x]]);
    }
  });
}

Point centre_of_mass(const View& voxels) {
  Point centre{};
  double mass = 0;
  double magnitude = 0;
  for_each_value(voxels, [&](const Shape& at, double value) {
    for (int i = 0; i < 3; ++i) centre[i] += value * static_cast<double>(at[axis_x - i]);
    mass += value;
    magnitude += std::abs(value);
  });
  if (!(std::abs(mass) > 1e-6 * magnitude))
    fail(ErrorKind::mismatch, "the values add up to nothing, so there is no centre of mass.");
  for (double& coordinate : centre) coordinate /= mass;
  return centre;
}

Spline load(const VolumeReader& input, DType dtype, int order, bool interpolates,
            const Context& context) {
  const Index reading = input.reading_bytes(context);
  const Index needed =
      Spline::bytes(input.shape(), dtype, order, interpolates) + reading + context.baseline();
  if (needed > context.memory()) refuse_budget(context, needed);
  Spline spline(input.shape(), dtype, order, interpolates);
  Context quiet = quiet_context(context, reading);
  input.read(spline.voxels(), quiet);
  if (interpolates && order > 1) {
    for_each_value(spline.voxels(), [](const Shape& /*at*/, double value) {
      if (!std::isfinite(value))
        fail(ErrorKind::mismatch,
             "a spline of order 2 or more would spread NaN and infinite values everywhere. Replace "
             "them, or use order 1.");
    });
  }
  return spline;
}

void sample(const Spline& spline, const AffineMap& map, const View& out, Context& context) {
  const Device& device = context.device_for(out);
  const Accelerator* const accelerator = device.accelerator();
  const Index voxels = accelerator != nullptr ? 1 << 20 : 1 << 14;
  const Grid grid{grow_to({1, 1, 1, 1, out.box.extent(axis_x)}, out.box.shape(), voxels)};
  const Box parts = grid.cells(out.box);
  const auto work = [&](Index i, int /*thread*/) {
    const View part = out.sub(intersect(grid.box(parts.position(i)), out.box));
    std::vector<std::byte> bytes(accelerator != nullptr ||
                                         (part.home == nullptr && part.suits_kernels())
                                     ? 0
                                     : part.byte_count());
    const View to = bytes.empty() ? part : View::dense(bytes.data(), part.dtype, part.box);
    spline.sample(map, to, device);
    if (!bytes.empty()) copy(to, part);
  };
  const auto report = [&](Index done) {
    context.progress("rotating", out.byte_count() / parts.size() * done, out.byte_count());
  };
  for_each_in_parallel(parts.size(), accelerator != nullptr ? 1 : context.threads(), work, report);
  context.progress("rotating", out.byte_count(), out.byte_count());
}

}  // namespace

}  // namespace voxmill::matching

namespace voxmill {

using namespace matching;

void rigid_transform(const Volume& volume, const ArrayView& out, const TransformOptions& options,
                     const RunOptions& run) {
  Context context(run);
  const Timings::Scope timed(context.timings());
  const VolumeReader input = reader_of(volume, "what is rotated");
  const bool planar = input.shape()[axis_z] == 1;
  check_rotations({options.rotation}, planar);
  if (!std::ranges::all_of(options.translation, [](double x) { return std::isfinite(x); }) ||
      (planar && options.translation[2] != 0)) {
    fail(ErrorKind::invalid_argument, "the translation must be finite, and for a plane lie in it.");
  }
  if (options.centre != "box" && options.centre != "mass")
    fail(ErrorKind::invalid_argument, "the centre must be box or mass, not '{}'.", options.centre);
  const auto [memory, target] = checked_output(out, input, "out");
  const auto mask =
      options.mask ? std::optional(reader_of(*options.mask, "the mask")) : std::nullopt;
  if (mask && mask->shape() != input.shape()) {
    fail(ErrorKind::mismatch, "the mask is {}, but the volume is {}. They must have one shape.",
         mask->info().format(mask->shape()), input.info().format(input.shape()));
  }
  const auto [mask_memory, mask_target] =
      mask ? checked_output(options.mask_out, *mask, "mask_out") : Resident{};
  AffineMap map;
  {
    Spline spline = load(input, target.dtype, options.order, true, context);
    map = rigid_map(
        options.rotation,
        options.centre == "box" ? box_centre(input.shape()) : centre_of_mass(spline.voxels()),
        options.translation);
    spline.prefilter(context.threads());
    sample(spline, map, target, context);
  }
  if (mask)
    sample(load(*mask, mask_target.dtype, options.order, false, context), map, mask_target,
           context);
  if (run.profile) run.profile(context.timings()->describe());
}

}  // namespace voxmill
