#include "api/state.h"
#include "base/error.h"
#include "engine/work.h"

namespace voxmill {
namespace {

Range resolve(const Slice& slice, char letter, Index length) {
  if (slice.step < 1) {
    fail(ErrorKind::invalid_argument, "the step of a crop must be positive, not {}.", slice.step);
  }
  const auto place = [length](Index index) {
    return std::clamp<Index>(index < 0 ? index + length : index, 0, length);
  };
  const Range range{place(slice.start.value_or(0)), place(slice.stop.value_or(length))};
  if (range.size() <= 0) {
    const auto text = [](std::optional<Index> index) {
      return index ? fmt::to_string(*index) : "";
    };
    fail(ErrorKind::mismatch, "the crop {}={}:{} holds no voxel; that axis has {}.", letter,
         text(slice.start), text(slice.stop), length);
  }
  return range;
}

View view_of(const ArrayView& out, const Info& info) {
  const std::vector<Index> shape = info.present(info.shape);
  if (out.shape != shape || out.dtype != info.dtype) {
    fail(ErrorKind::mismatch, "out must have shape ({}) and dtype {}, but has ({}) and {}.",
         fmt::join(shape, ", "), dtype_name(info.dtype), fmt::join(out.shape, ", "),
         dtype_name(out.dtype));
  }
  if (!out.strides.empty() && out.strides.size() != shape.size()) {
    fail(ErrorKind::invalid_argument, "out has {} strides for {} axes.", out.strides.size(),
         shape.size());
  }
  View view = View::dense(static_cast<std::byte*>(out.data), out.dtype, Box::of(info.shape));
  const std::vector<int> axes = info.present_axes();
  for (std::size_t i = 0; i < out.strides.size(); ++i) view.strides[axes[i]] = out.strides[i];
  return view;
}

}  // namespace

std::vector<std::int64_t> Volume::shape() const {
  const Info& info = state_->chain.info();
  return info.present(info.shape);
}

DType Volume::dtype() const {
  return state_->chain.info().dtype;
}

std::string Volume::axes() const {
  return state_->chain.info().letters();
}

std::vector<double> Volume::scale() const {
  return state_->chain.info().present(&Axis::scale);
}

std::vector<double> Volume::translation() const {
  return state_->chain.info().present(&Axis::translation);
}

std::vector<std::string> Volume::units() const {
  return state_->chain.info().present(&Axis::unit);
}

std::vector<std::string> Volume::channel_names() const {
  return state_->chain.info().channel_names;
}

std::vector<std::string> Volume::notes() const {
  return state_->origin->notes;
}

Volume Volume::crop(const std::map<char, Slice>& ranges) const {
  const Info& info = state_->chain.info();
  return naming(state_->origin->path.native(), [&] {
    Box box = Box::of(info.shape);
    Shape steps = ones;
    for (const auto& [letter, slice] : ranges) {
      if (info.letters().find(letter) == std::string::npos) {
        fail(ErrorKind::mismatch, "there is no axis {} to crop; the axes are {}.", letter,
             fmt::join(info.letters(), ", "));
      }
      const int axis = static_cast<int>(axis_names.find(letter));
      box = box.with(axis, resolve(slice, letter, info.shape[axis]));
      steps[axis] = std::min(slice.step, Index{1} << 40);
    }
    if (box == Box::of(info.shape) && steps == ones) return *this;
    return state_->then(make_slice(info, box, steps));
  });
}

Volume Volume::astype(DType dtype) const {
  if (dtype == this->dtype()) return *this;
  return naming(state_->origin->path.native(),
                [&] { return state_->then(make_cast(state_->chain.info(), dtype)); });
}

Report Volume::read(const ArrayView& out, const RunOptions& run) const {
  const Chain& chain = state_->chain;
  const View view = view_of(out, chain.info());
  Context context(run);
  if (view.box.empty()) return {};
  Work work({{chain, {{chain.info().shape, ones, make_memory_sink(view)}}, {}, "reading"}}, context,
            state_->origin->path.native());
  work.run();
  return work.report();
}

}  // namespace voxmill
