// This file makes volumes of the caller's arrays, and reads volumes into such arrays.

#include "output/arrays.h"

#include "base/error.h"
#include "device/devices.h"
#include "engine/work.h"
#include "formats/open.h"
#include "volume/state.h"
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

}  // namespace

Resident view_of(const ArrayView& array, const std::vector<int>& axes) {
  if (!array.strides.empty() && array.strides.size() != axes.size()) {
    fail(ErrorKind::invalid_argument, "the array has {} strides for {} axes.", array.strides.size(),
         axes.size());
  }
  Shape shape = ones;
  for (std::size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = array.shape[i];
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
  const auto count = static_cast<int>(array.shape.size());
  if (count < 1 || count > rank)
    fail(ErrorKind::mismatch, "a volume has 1 to {} axes, but the array has {}.", rank, count);
  std::vector<int> axes;
  for (int axis = rank - count; axis < rank; ++axis) axes.push_back(axis);
  const Resident voxels = view_of(array, axes);
  const auto owners = std::make_shared<std::array<std::shared_ptr<const void>, 2>>();
  *owners = {std::move(owner), voxels.memory};
  StoredImage image{.source = make_memory_source(voxels.view, array.swapped, owners),
                    .dimensions = std::vector<Dimension>(count),
                    .label = options.label};
  const Opened opened = interpret(std::move(image), {.axes = options.axes, .unit = options.unit});
  Info info = opened.volume.info();
  set_per_axis(opened, options.scale, "the scale", [&](std::size_t axis, double value) {
    if (value <= 0) fail(ErrorKind::invalid_argument, "the scale must be positive, not {}.", value);
    info.axes.at(axis).scale = value;
    info.has_voxel_size = true;
  });
  set_per_axis(opened, options.translation, "the translation",
               [&](std::size_t axis, double value) { info.axes.at(axis).translation = value; });
  const Chain chain(permuted(opened.stored.source, canonical_order(opened.stored.dimensions)),
                    info);
  return make_volume(chain, std::make_shared<Origin>(), {call_with("asvolume", options)});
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
