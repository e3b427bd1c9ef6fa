#include "ops/resample/resample.h"
#include "base/error.h"

namespace voxmill {
namespace {

/// Taps hold positions in 32 bits, and their width is found by going along the whole axis.
constexpr Index longest_axis = Index{1} << 24;

Info resampled(Info info, const Shape& shape, Interpolation method) {
  if (method != Interpolation::nearest) {
    require_real(info.dtype);
    if (info.label || info.dtype == DType::boolean) {
      fail(ErrorKind::mismatch, "labels and masks can be resampled only by the method nearest.");
    }
  }
  for (const int axis : spatial_axes) {
    if (shape[axis] == info.shape[axis]) continue;
    if (info.shape[axis] == 0 || std::max(shape[axis], info.shape[axis]) > longest_axis) {
      fail(ErrorKind::mismatch,
           "axis {} cannot be resampled from {} voxels to {}: both must be from 1 to {}.",
           axis_names[axis], info.shape[axis], shape[axis], longest_axis);
    }
    info.axes[axis].enlarge(static_cast<double>(info.shape[axis]) /
                            static_cast<double>(shape[axis]));
  }
  check_size(shape, item_size(info.dtype));
  info.shape = shape;
  info.forget_display();
  return info;
}

DType working_dtype(DType dtype, Interpolation method) {
  if (method == Interpolation::nearest) return dtype;
  return item_size(dtype) <= 2 || dtype == DType::float32 ? DType::float32 : DType::float64;
}

void zoom_along(const View& from, const View& to, int axis, const Zoom& zoom, const Device& device,
                Scratch& scratch) {
  if (zoom.has_table()) {
    resample_axis(device, from, to, axis, zoom.taps(), scratch);
    return;
  }
  for (Index first = to.box.begin[axis]; first < to.box.end[axis];) {
    const Range outputs{first, std::min(first + zoom.outputs_at_once(), to.box.end[axis])};
    Shape begin = to.box.begin;
    begin[axis] = 0;
    resample_axis(device, from.sub(from.box.with(axis, zoom.input_range(outputs))),
                  to.sub(to.box.with(axis, outputs)).moved_to(begin), axis, zoom.taps_of(outputs),
                  scratch);
    first = outputs.end;
  }
}

std::string describe_voxel(const Info& info) {
  std::vector<std::string> sizes;
  for (const int axis : spatial_axes) {
    const Axis& own = info.axes[axis];
    if (own.present)
      sizes.push_back(fmt::format("{} {:.4g}{}{}", axis_names[axis], own.scale,
                                  own.unit.empty() ? "" : " ", own.unit));
  }
  return fmt::to_string(fmt::join(sizes, ", "));
}

class Resample final : public Step {
 public:
  Resample(const Info& input, const Shape& shape, Interpolation method, bool antialias, DType work)
      : Step(resampled(input, shape, method)), method_(method), work_(work) {
    // Shrinking comes first and enlarging last, so that x, the slowest axis, has the fewest voxels.
    const auto add = [&](int axis, bool wanted) {
      if (wanted)
        zooms_.emplace_back(axis, Zoom(input.shape[axis], shape[axis], method, antialias));
    };
    for (const int axis : {axis_z, axis_y, axis_x}) add(axis, shape[axis] < input.shape[axis]);
    for (const int axis : {axis_x, axis_y, axis_z}) add(axis, shape[axis] > input.shape[axis]);
  }

  StepPtr for_labels(const Info& input, const Info& labels) const override {
    Shape shape = labels.shape;
    for (const int axis : spatial_axes) {
      if (!labels.axes[axis].present) continue;
      const Index twice = 2 * shape[axis] * info().shape[axis] / input.shape[axis];
      shape[axis] = std::max<Index>(1, (twice + 1) / 2);
    }
    return make_zoom(labels, shape, Interpolation::nearest);
  }

  StepPtr instead_for_labels(const Info& labels) const override {
    return method_ == Interpolation::nearest ? nullptr : for_labels(labels, labels);
  }

  /// A voxel size in the wrong unit makes an axis hundreds of times as long, or leaves one voxel.
  std::optional<Remark> doubt(const Info& input) const override {
    const Info& output = info();
    const auto is_wild = [&](int axis) {
      return output.shape[axis] / 100 > input.shape[axis] ||
             (axis != axis_z && output.shape[axis] == 1 && input.shape[axis] > 100);
    };
    if (std::ranges::none_of(spatial_axes, is_wild)) return std::nullopt;
    return make_warning("wild_resampling",
                        "resampling makes {} of {}, as the shape goes from {} to {}. Give each "
                        "voxel size in the unit of its own axis; the input has {}.",
                        format_bytes(output.byte_count()), format_bytes(input.byte_count()),
                        input.format(input.shape), output.format(output.shape),
                        describe_voxel(input));
  }

  Range input_range(int axis, Range output) const override {
    const auto found = std::ranges::find(zooms_, axis, &AxisZoom::first);
    return found == zooms_.end() ? output : found->second.input_range(output);
  }

  Index input_extent(int axis, Index output) const override {
    const auto found = std::ranges::find(zooms_, axis, &AxisZoom::first);
    return found == zooms_.end() ? output : found->second.input_extent(output);
  }

  Index scratch_bytes(const Shape& output) const override {
    Shape shape = output;
    const bool casts = work_ != info().dtype;
    Index bytes = 0;
    Index inner = 0;
    for (std::size_t i = zooms_.size(); i-- > 0;) {
      const auto& [axis, zoom] = zooms_[i];
      if (casts || i + 1 < zooms_.size())
        bytes += Scratch::footprint(product(shape) * item_size(work_));
      // The taps that are made on the way lie on the heap, and leave this much scratch untouched.
      inner = std::max(inner, resample_scratch_bytes(zoom.taps()) + zoom.bytes_at_once());
      shape[axis] = zoom.input_extent(shape[axis]);
    }
    return bytes + inner + (casts ? Scratch::footprint(product(shape) * item_size(work_)) : 0);
  }

  bool has_gpu_kernel() const override { return true; }

  void apply(const View& in, const View& out, const Device& device,
             Scratch& scratch) const override {
    Scratch::Frame frame(scratch);
    const bool casts = work_ != out.dtype;
    View current = in;
    if (casts) {
      current = frame.take(work_, in.box);
      device.convert(in, current);
    }
    for (const auto& [axis, zoom] : zooms_) {
      const bool is_result = !casts && axis == zooms_.back().first;
      const View next =
          is_result ? out : frame.take(work_, current.box.with(axis, out.box.range(axis)));
      zoom_along(std::exchange(current, next), next, axis, zoom, device, scratch);
    }
    if (current.data != out.data) device.convert(current, out);
  }

 private:
  using AxisZoom = std::pair<int, Zoom>;

  Interpolation method_;
  DType work_;
  std::vector<AxisZoom> zooms_;
};

}  // namespace

StepPtr make_resample(const Info& input, const Shape& shape, Interpolation method, bool antialias) {
  return std::make_shared<Resample>(input, shape, method, antialias,
                                    working_dtype(input.dtype, method));
}

StepPtr make_zoom(const Info& input, const Shape& shape, Interpolation method) {
  return std::make_shared<Resample>(
      input, shape, method, false, method == Interpolation::nearest ? input.dtype : DType::float64);
}

}  // namespace voxmill
