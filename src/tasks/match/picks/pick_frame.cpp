#include "tasks/match/picks/pick_frame.h"

#include <cmath>

#include "base/error.h"
#include "volume/units.h"

namespace voxmill::matching {
namespace {

constexpr std::array<double Pick::*, 3> frame_members{&Pick::z, &Pick::y, &Pick::x};

/// Returns the voxel size along z, y and x, which may differ. A plane needs no size along z.
std::optional<std::array<double, 3>> sizes_in_angstroms(const Info& info, bool is_plane) {
  std::array<double, 3> sizes{};
  for (const int axis : spatial_axes) {
    const bool is_flat = info.shape[axis] == 1 || (is_plane && info.axes[axis].unit.empty());
    const Axis& own = info.axes[axis == axis_z && is_flat ? axis_x : axis];
    const auto ratio = length_ratio(own.unit, "angstrom");
    if (!ratio) return std::nullopt;
    sizes.at(axis - axis_z) = seven_digits(std::abs(own.scale) * *ratio);
  }
  if (std::ranges::max(sizes) <= 1.002 * std::ranges::min(sizes)) sizes[0] = sizes[1] = sizes[2];
  return sizes;
}

std::array<double, 3> three_numbers_in(const Json& json, std::string_view key, bool is_positive) {
  const std::vector<double> values = json[key].reals(key);
  const auto is_valid = [&](double value) {
    return std::isfinite(value) && (!is_positive || value > 0);
  };
  if (values.size() != 3 || !std::ranges::all_of(values, is_valid))
    fail(ErrorKind::corrupt, "its frame needs three {}numbers for {}.",
         is_positive ? "positive " : "", key);
  return {values[0], values[1], values[2]};
}

}  // namespace

PickFrame PickFrame::plain(const Shape& shape, std::optional<double> voxel_size) {
  PickFrame frame{shape};
  if (voxel_size) frame.voxel_size = {*voxel_size, *voxel_size, *voxel_size};
  return frame;
}

PickFrame PickFrame::between(const Info& stored, const Info& searched) {
  PickFrame frame{.voxel_size = sizes_in_angstroms(stored, searched.shape[axis_z] == 1)};
  // Files state their geometry in decimals, whose rounding must not move a pick off a whole voxel.
  const auto rounded = [](double value) { return std::round(value * 1e9) / 1e9; };
  for (const int axis : spatial_axes) {
    frame.shape[axis] = stored.shape[axis];
    if (stored.shape[axis] == 1) continue;
    const double first = stored.axes[axis].index_of(searched.axes[axis], 0);
    frame.first.at(axis - axis_z) = rounded(first);
    frame.step.at(axis - axis_z) =
        rounded(stored.axes[axis].index_of(searched.axes[axis], 1) - first);
  }
  return frame;
}

Json PickFrame::to_json() const {
  return Json::Object{{"shape", Json::list(std::span(shape).subspan(axis_z))},
                      {"voxel_size", voxel_size ? Json::list(*voxel_size) : Json()},
                      {"first", Json::list(first)},
                      {"step", Json::list(step)}};
}

PickFrame PickFrame::from_json(const Json& json) {
  PickFrame frame{.first = three_numbers_in(json, "first", false),
                  .step = three_numbers_in(json, "step", true)};
  if (!json["voxel_size"].is_null()) frame.voxel_size = three_numbers_in(json, "voxel_size", true);
  const std::vector<Index> shape = json["shape"].integers("shape");
  if (shape.size() != 3 || std::ranges::min(shape) < 1)
    fail(ErrorKind::corrupt, "its frame needs a shape of three lengths.");
  std::ranges::copy(shape, &frame.shape[axis_z]);
  return frame;
}

Info PickFrame::stored() const {
  Info info{.shape = shape, .has_voxel_size = voxel_size.has_value()};
  for (const int axis : spatial_axes) {
    info.axes[axis].present = axis != axis_z || shape[axis] > 1;
    if (!voxel_size) continue;
    info.axes[axis].scale = voxel_size->at(axis - axis_z);
    info.axes[axis].unit = "angstrom";
  }
  return info;
}

std::vector<Pick> PickFrame::to_stored(std::vector<Pick> picks) const {
  for (Pick& pick : picks) {
    for (std::size_t i = 0; i < 3; ++i)
      pick.*frame_members.at(i) = first.at(i) + step.at(i) * pick.*frame_members.at(i);
  }
  return picks;
}

std::vector<Pick> PickFrame::to_searched(std::vector<Pick> picks) const {
  for (Pick& pick : picks) {
    for (std::size_t i = 0; i < 3; ++i)
      pick.*frame_members.at(i) = (pick.*frame_members.at(i) - first.at(i)) / step.at(i);
  }
  return picks;
}

}  // namespace voxmill::matching
