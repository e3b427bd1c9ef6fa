#include "volume/chain.h"

#include "base/error.h"

namespace voxmill {

Chain Chain::then(StepPtr step) const {
  Chain result = *this;
  result.steps_.push_back(std::move(step));
  return result;
}

StepPtr Step::instead_for_labels(const Info& /*labels*/) const {
  fail(ErrorKind::invalid_argument, "labels cannot go through a step that changes their values.");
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

Held Chain::held() const {
  Held all;
  for (const StepPtr& step : steps_)
    all = {all.bytes + step->held().bytes, all.resident && step->held().resident};
  return all;
}

struct Chain::Call {
  const View& input;
  const Device& device;
  Scratch::Frame& frame;
  Findings* findings;
};

View Chain::compute(const View& input, const Box& box, const std::optional<View>& target,
                    const Device& device, Scratch::Frame& frame, Findings* findings) const {
  return compute_first(steps_.size(), box, box, target, {input, device, frame, findings});
}

View Chain::compute_first(std::size_t count, const Box& box, const Box& owned,
                          const std::optional<View>& target, const Call& call) const {
  if (count == 0) {
    if (target) copy(call.input.sub(box), *target);
    return target ? *target : call.input.sub(box);
  }
  const Step& step = *steps_[count - 1];
  Box needed;
  Box owned_input;
  for (int axis = 0; axis < rank; ++axis) {
    Range range = step.input_range(axis, box.range(axis));
    needed = needed.with(axis, range);
    if (const Index next = owned.end[axis]; next < step.info().shape[axis]) {
      range.end = std::min(range.end, step.input_range(axis, {next, next + 1}).begin);
    }
    owned_input = owned_input.with(axis, range);
  }
  if (step.offset()) {
    const auto moved = target ? std::optional(target->moved_to(needed.begin)) : std::nullopt;
    return compute_first(count - 1, needed, owned_input, moved, call).moved_to(box.begin);
  }
  const View in = compute_first(count - 1, needed, owned_input, std::nullopt, call);
  const View out = target ? *target : call.frame.take(step.info().dtype, box);
  Scratch& scratch = call.frame.scratch();
  if (call.findings == nullptr || !step.counts()) {
    step.apply(in, out, call.device, scratch);
    return out;
  }
  Box left = box;
  for (int axis = 0; axis < rank; ++axis) {
    const Box halo = left.with(axis, {owned.end[axis], left.end[axis]});
    if (!halo.empty()) step.apply_counting(in, out.sub(halo), call.device, scratch);
    left.end[axis] = owned.end[axis];
  }
  if (!left.empty())
    call.findings->add(step.apply_counting(in, out.sub(left), call.device, scratch));
  return out;
}

}  // namespace voxmill
