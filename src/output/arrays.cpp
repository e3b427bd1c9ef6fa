// This file makes volumes of the caller's arrays, which may be lazy, and reads volumes into arrays.

#include "output/arrays.h"

#include <numeric>

#include "base/error.h"
#include "device/devices.h"
#include "engine/work.h"
#include "formats/given_channels.h"
#include "formats/open.h"
#include "volume/lazy_source.h"
#include "volume/state.h"
#include "volume/units.h"
#include "voxmill/voxmill.h"

namespace voxmill {
namespace {

/// Calls `set(axis, value)` for a list that has a value for every axis, for each spatial axis, or
/// one for all spatial axes.
template <class Set>
void set_per_axis(const Opened& opened, const std::vector<double>& values, std::string_view what,
                  const Set& set) {
  std::string letters;
  for (const Dimension& dimension : opened.stored.dimensions) letters += dimension.letter;
  std::string named = letters;
  if (values.size() != letters.size() || values.size() == 1) {
    std::erase_if(named, [](char letter) { return letter == 't' || letter == 'c'; });
  }
  if (values.size() > 1 && values.size() != named.size()) {
    fail(ErrorKind::mismatch,
         "{} needs a value for each of the axes {}, or for each spatial one, but has {}.", what,
         letters, values.size());
  }
  for (std::size_t i = 0; i < named.size() && !values.empty(); ++i) {
    const double value = values[values.size() == 1 ? 0 : i];
    if (!std::isfinite(value))
      fail(ErrorKind::invalid_argument, "{} must be finite, not {}.", what, value);
    set(axis_names.find(named[i]), value);
  }
}

/// The axes that the engine keeps an array's dimensions on, before they are named.
std::vector<int> last_axes(std::size_t count) {
  if (count < 1 || count > rank)
    fail(ErrorKind::mismatch, "a volume has 1 to {} axes, but the array has {}.", rank, count);
  std::vector<int> axes(count);
  std::iota(axes.begin(), axes.end(), rank - static_cast<int>(count));
  return axes;
}

Shape shape_on(const std::vector<int>& axes, const std::vector<Index>& lengths) {
  Shape shape = ones;
  for (std::size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = lengths[i];
  return shape;
}

/// Gives the axes their units. They come with coordinates, where steps of 1 without a unit are only
/// indices, and so no voxel size.
void set_units(Info& info, const Opened& opened, const std::vector<std::string>& units) {
  const std::vector<Dimension>& dimensions = opened.stored.dimensions;
  if (units.size() != dimensions.size()) {
    fail(ErrorKind::mismatch, "the array has {} units for {} axes.", units.size(),
         dimensions.size());
  }
  for (std::size_t i = 0; i < units.size(); ++i) {
    const char letter = dimensions[i].letter;
    Axis& axis = info.axes.at(axis_names.find(letter));
    if (axis.unit.empty() && letter != 'c')
      axis.unit = (letter == 't' ? time_unit(units[i]) : length_unit(units[i])).value_or("");
  }
  info.has_voxel_size = std::ranges::any_of(spatial_axes, [&](int axis) {
    return info.axes.at(axis).scale != 1 || !info.axes.at(axis).unit.empty();
  });
}

/// The source of an array with `count` dimensions, with the axes and geometry that the user states.
Chain with_geometry(SourcePtr source, std::size_t count, const ArrayOptions& options) {
  StoredImage image{.source = std::move(source),
                    .dimensions = std::vector<Dimension>(count),
                    .label = options.label};
  const Opened opened = interpret(std::move(image), {.axes = options.axes, .unit = options.unit});
  Info info = opened.volume.info();
  set_given_channels(info, options.channel_names, options.channel_colours);
  set_per_axis(opened, options.scale, "the scale", [&](std::size_t axis, double value) {
    if (value <= 0) fail(ErrorKind::invalid_argument, "the scale must be positive, not {}.", value);
    info.axes.at(axis).scale = value;
    info.has_voxel_size = true;
  });
  set_per_axis(opened, options.translation, "the translation",
               [&](std::size_t axis, double value) { info.axes.at(axis).translation = value; });
  if (!options.units.empty()) set_units(info, opened, options.units);
  return {permuted(opened.stored.source, canonical_order(opened.stored.dimensions)), info};
}

}  // namespace

Resident view_of(const ArrayView& array, const std::vector<int>& axes) {
  if (!array.strides.empty() && array.strides.size() != axes.size()) {
    fail(ErrorKind::invalid_argument, "the array has {} strides for {} axes.", array.strides.size(),
         axes.size());
  }
  const Shape shape = shape_on(axes, array.shape);
  check_size(shape, item_size(array.dtype));
  View view = View::dense(static_cast<std::byte*>(array.data), array.dtype, Box::of(shape));
  if (view.data == nullptr && !view.box.empty())
    fail(ErrorKind::invalid_argument, "the array's data is null.");
  for (std::size_t i = 0; i < array.strides.size(); ++i) view.strides[axes[i]] = array.strides[i];
  if (view.box.empty()) return {nullptr, view};
  if (array.memory != ArrayMemory::host) return borrow(array, view);
  view.data += array.offset;
  return {nullptr, view};
}

Volume asvolume(const ArrayView& array, const ArrayOptions& options,
                std::shared_ptr<const void> owner) {
  const Resident voxels = view_of(array, last_axes(array.shape.size()));
  const auto owners = std::make_shared<std::array<std::shared_ptr<const void>, 2>>();
  *owners = {std::move(owner), voxels.memory};
  const SourcePtr source = make_memory_source(voxels.view, array.swapped, owners);
  return make_volume(with_geometry(source, array.shape.size(), options), std::make_shared<Origin>(),
                     {call_with("asvolume", options)});
}

Volume lazy_volume(LazyArray array, const ArrayOptions& options) {
  const std::size_t count = array.shape.size();
  return make_volume(with_geometry(make_lazy_source(std::move(array)), count, options),
                     std::make_shared<Origin>(), {call_with("asvolume", options)});
}

Report Volume::read(const ArrayView& out, const RunOptions& run) const {
  const Chain& chain = state_->chain;
  const Info& info = chain.info();
  if (out.shape != shape() || out.dtype != info.dtype || out.swapped) {
    fail(ErrorKind::mismatch,
         "out must have shape ({}) and dtype {} in this machine's byte order, but has ({}) and {}.",
         fmt::join(shape(), ", "), dtype_name(info.dtype), fmt::join(out.shape, ", "),
         dtype_name(out.dtype));
  }
  const auto [memory, view] = view_of(out, info.present_axes());
  Context context(run);
  if (view.box.empty()) return {};
  Work work({{chain, {{info.shape, ones, make_memory_sink(view)}}, {}, "reading"}}, context,
            state_->name());
  work.run();
  return work.report();
}

}  // namespace voxmill
