#include "volume/step.h"

namespace voxmill {
namespace {

constexpr Index short_step = 8;

void keep_channels(Info& info, Range range, Index step, Index channels) {
  const auto pick = [&](const auto& all) {
    std::decay_t<decltype(all)> kept;
    if (std::ssize(all) != channels) return kept;
    for (Index c = range.begin; c < range.end; c += step) kept.push_back(all[c]);
    return kept;
  };
  info.channel_names = pick(info.channel_names);
  Json::Array shown = pick(info.omero["channels"].items());
  if (shown.empty()) {
    info.omero = {};
  } else {
    info.omero.member("channels") = std::move(shown);
  }
}

Info sliced(const Info& input, const Box& box, const Shape& steps) {
  Info info = input;
  info.shape = box.shape();
  for (int axis = 0; axis < rank; ++axis) {
    if (axis == axis_c) continue;  // channels have no position
    info.axes[axis].translation += info.axes[axis].scale * static_cast<double>(box.begin[axis]);
  }
  info = reduced(std::move(info), steps, true);
  info.axes[axis_c] = input.axes[axis_c];
  keep_channels(info, box.range(axis_c), steps[axis_c], input.shape[axis_c]);
  if (Box::of(info.shape).with(axis_c, {}) != Box::of(input.shape).with(axis_c, {}))
    info.forget_display();
  return info;
}

class Slice final : public Step {
 public:
  Slice(const Info& input, const Box& box, const Shape& steps)
      : Step(sliced(input, box, steps)), box_(box), steps_(steps) {}

  Json describe() const override {
    return Json::Object{{"step", "slice"},
                        {"start", Json::list(info().present(box_.begin))},
                        {"stop", Json::list(info().present(box_.end))},
                        {"stride", Json::list(info().present(steps_))}};
  }

  Range input_range(int axis, Range output) const override {
    const Index begin = box_.begin[axis] + output.begin * steps_[axis];
    // With the last few voxels of rows and planes too, a whole chunk can be decoded in its place.
    if (axis >= axis_y && output.end == info().shape[axis] && steps_[axis] <= short_step)
      return {begin, box_.end[axis]};
    return {begin, begin + (output.size() - 1) * steps_[axis] + 1};
  }

  Index input_extent(int axis, Index output) const override {
    if (axis >= axis_y && steps_[axis] <= short_step) return output * steps_[axis];
    return (output - 1) * steps_[axis] + 1;
  }

  std::optional<Shape> offset() const override {
    return steps_ == ones ? std::optional(box_.begin) : std::nullopt;
  }

  void apply(const View& in, const View& out, const Device& /*device*/,
             Scratch& /*scratch*/) const override {
    View picked{in.data, in.dtype, out.box, in.strides};
    for (int axis = 0; axis < rank; ++axis) {
      if (out.box.extent(axis) > 1) picked.strides[axis] *= steps_[axis];
    }
    copy(picked, out);
  }

 private:
  Box box_;
  Shape steps_;
};

}  // namespace

StepPtr make_slice(const Info& input, const Box& box, const Shape& steps) {
  return std::make_shared<Slice>(input, box, steps);
}

}  // namespace voxmill
