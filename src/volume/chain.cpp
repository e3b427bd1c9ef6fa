#include "volume/chain.h"

namespace voxmill {

Chain Chain::then(StepPtr step) const {
  Chain result = *this;
  result.steps_.push_back(std::move(step));
  return result;
}

Json Chain::describe_steps() const {
  Json::Array steps;
  for (const StepPtr& step : steps_) steps.push_back(step->describe());
  return steps;
}

Range Chain::input_range(int axis, Range output) const {
  for (std::size_t i = steps_.size(); i-- > 0;) output = steps_[i]->input_range(axis, output);
  return output;
}

Box Chain::input_box(const Box& output) const {
  Box box;
  if (output.empty()) return box;
  for (int axis = 0; axis < rank; ++axis)
    box = box.with(axis, input_range(axis, output.range(axis)));
  return box;
}

Shape Chain::input_extents(const Shape& output) const {
  Shape shape = output;
  for (int axis = 0; axis < rank; ++axis) {
    for (std::size_t i = steps_.size(); i-- > 0;) {
      shape[axis] = steps_[i]->input_extent(axis, shape[axis]);
    }
    shape[axis] = std::min(shape[axis], source_info_.shape[axis]);
  }
  return shape;
}

bool Chain::only_crops() const {
  return std::ranges::all_of(steps_,
                             [](const StepPtr& step) { return step->offset().has_value(); });
}

Index Chain::scratch_bytes(const Shape& output) const {
  Index results = 0;
  Index inner = 0;
  Shape shape = output;
  for (std::size_t i = steps_.size(); i-- > 0;) {
    const Step& step = *steps_[i];
    if (step.offset()) continue;
    results += Scratch::footprint(product(shape) * item_size(step.info().dtype));
    inner = std::max(inner, step.scratch_bytes(shape));
    for (int axis = 0; axis < rank; ++axis) shape[axis] = step.input_extent(axis, shape[axis]);
  }
  return results + inner;
}

View Chain::compute(const View& input, const Box& box, const std::optional<View>& target,
                    const Device& device, Scratch::Frame& frame) const {
  return compute_first(steps_.size(), input, box, target, device, frame);
}

View Chain::compute_first(std::size_t count, const View& input, const Box& box,
                          const std::optional<View>& target, const Device& device,
                          Scratch::Frame& frame) const {
  if (count == 0) {
    if (target) copy(input.sub(box), *target);
    return target ? *target : input.sub(box);
  }
  const Step& step = *steps_[count - 1];
  Box needed;
  for (int axis = 0; axis < rank; ++axis) {
    needed = needed.with(axis, step.input_range(axis, box.range(axis)));
  }
  if (step.offset()) {
    const auto moved = target ? std::optional(target->moved_to(needed.begin)) : std::nullopt;
    return compute_first(count - 1, input, needed, moved, device, frame).moved_to(box.begin);
  }
  const View in = compute_first(count - 1, input, needed, std::nullopt, device, frame);
  const View out = target ? *target : frame.take(step.info().dtype, box);
  step.apply(in, out, device, frame.scratch());
  return out;
}

}  // namespace voxmill
