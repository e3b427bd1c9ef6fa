#include "match/input.h"

#include "base/error.h"
#include "engine/planner.h"
#include "engine/work.h"
#include "volume/units.h"

namespace voxmill {
namespace {

Pass reading(const Chain& volume, const Box& box, DType dtype, const SinkPtr& sink) {
  Chain part = volume.then(make_slice(volume.info(), box));
  if (dtype != part.info().dtype) part = part.then(make_cast(part.info(), dtype));
  return {part, {{box.shape(), ones, sink}}, {}, "reading"};
}

}  // namespace

Input::Input(Chain volume, std::string file, std::string_view role)
    : volume_(std::move(volume)), file_(std::move(file)), role_(role) {
  naming(file_, [&] {
    require_real(info().dtype);
    if (!info().axes[axis_y].present || !info().axes[axis_x].present ||
        shape()[axis_t] * shape()[axis_c] != 1 || product(shape()) == 0) {
      fail(ErrorKind::mismatch, "{} must be one plane or one volume, but is {} ({}).", role,
           info().format(shape()), fmt::join(info().letters(), ", "));
    }
  });
}

std::optional<double> Input::voxel_size() const {
  std::vector<double> sizes;
  for (const int axis : spatial_axes) {
    if (axis == axis_z && shape()[axis] == 1) continue;
    const auto ratio = length_ratio(info().axes[axis].unit, "angstrom");
    if (!ratio) return std::nullopt;
    sizes.push_back(std::abs(info().axes[axis].scale) * *ratio);
  }
  if (std::ranges::max(sizes) > 1.002 * std::ranges::min(sizes)) {
    naming(file_, [&] {
      fail(ErrorKind::mismatch,
           "the voxels of {} are {:.6g} angstroms, and rotations need cubes. Resample it to "
           "isotropic.",
           role_, fmt::join(sizes, " x "));
    });
  }
  return seven_digits(sizes.back());
}

void Input::read(const View& out, Context& context) const {
  Work({reading(volume_, out.box, out.dtype, make_memory_sink(out.moved_to({})))}, context, file_)
      .run();
}

Index Input::reading_bytes(const Context& context) const {
  // A sink of unaligned memory is the dearest, and one thread with the least tile must fit.
  const View unaligned{nullptr, DType::float64, Box::of(shape()), {1, 1, 1, 1, 1}};
  const Pass pass = reading(volume_, Box::of(shape()), DType::float64, make_memory_sink(unaligned));
  Index bytes = 4 * mebibyte;
  for (; bytes < Index{1} << 50; bytes += bytes / 4) {
    try {
      make_plan(pass, quiet_context(context, bytes));
      break;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::memory) throw;
    }
  }
  return bytes + 2 * mebibyte;
}

Context quiet_context(const Context& context, Index memory) {
  return Context({.threads = context.threads(), .memory = memory});
}

}  // namespace voxmill
