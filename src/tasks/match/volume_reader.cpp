#include "tasks/match/volume_reader.h"

#include "base/error.h"
#include "ops/astype/cast.h"
#include "tasks/match/search/cleaning.h"
#include "volume/units.h"

namespace voxmill::matching {
namespace {

Chain cast_to(const Chain& volume, DType dtype) {
  return dtype == volume.info().dtype ? volume : volume.then(make_cast(volume.info(), dtype));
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
  read_window(cast_to(volume_, out.dtype), out, context, file_);
}

Index VolumeReader::reading_bytes(const Context& context) const {
  return window_budget(cast_to(volume_, DType::float64), context) +
         (cleaning_ ? cleaning_->bytes() : 0);
}

Index mirrored(Index at, Index length) {
  if (length == 1) return 0;
  const Index within = std::abs(at) % (2 * length - 2);
  return within < length ? within : 2 * length - 2 - within;
}

}  // namespace voxmill::matching
