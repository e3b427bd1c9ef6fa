#include "tasks/match/volume_reader.h"

#include "base/error.h"
#include "engine/planner.h"
#include "engine/work.h"
#include "ops/astype/cast.h"
#include "tasks/match/search/cleaning.h"
#include "volume/units.h"

namespace voxmill::matching {
namespace {

Pass reading(const Chain& volume, const Box& box, DType dtype, const SinkPtr& sink) {
  Chain part = volume.then(make_slice(volume.info(), box));
  if (dtype != part.info().dtype) part = part.then(make_cast(part.info(), dtype));
  return {part, {{box.shape(), ones, sink}}, {}, "reading"};
}

}  // namespace

VolumeReader::VolumeReader(Chain volume, std::string file, std::string_view role)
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

std::optional<double> VolumeReader::voxel_size() const {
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

VolumeReader VolumeReader::cleaned(std::shared_ptr<const Cleaning> cleaning) const {
  VolumeReader other = *this;
  other.cleaning_ = std::move(cleaning);
  return other;
}

Index VolumeReader::reach() const {
  return cleaning_ ? cleaning_->reach() : 0;
}

void VolumeReader::read_mirrored(const View& out, Context& context) const {
  Box known = intersect(out.box, Box::of(shape()));
  read(out.sub(known), context);
  for (const int axis : {axis_x, axis_y, axis_z}) {
    for (Index at = out.box.begin[axis]; at < out.box.end[axis]; ++at) {
      const Index from = mirrored(at, shape()[axis]);
      if (from != at)
        copy(out.sub(known.with(axis, {from, from + 1})), out.sub(known.with(axis, {at, at + 1})));
    }
    known = known.with(axis, out.box.range(axis));
  }
}

void VolumeReader::read(const View& out, Context& context) const {
  if (cleaning_) {
    cleaning_->read(cleaned(nullptr), out, context);
    return;
  }
  Work({reading(volume_, out.box, out.dtype, make_memory_sink(out.moved_to({})))}, context, file_)
      .run();
}

Index VolumeReader::reading_bytes(const Context& context) const {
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
  return bytes + 2 * mebibyte + (cleaning_ ? cleaning_->bytes() : 0);
}

Index mirrored(Index at, Index length) {
  if (length == 1) return 0;
  const Index within = std::abs(at) % (2 * length - 2);
  return within < length ? within : 2 * length - 2 - within;
}

Context quiet_context(const Context& context, Index memory) {
  return Context({.threads = context.threads(), .memory = memory});
}

}  // namespace voxmill::matching
