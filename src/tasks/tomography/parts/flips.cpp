#include "tasks/tomography/parts/flips.h"

#include <cstring>

namespace voxmill::tomography {
namespace {

Box mirrored(const Box& box, int axis, Index length) {
  return box.with(axis, {length - box.end[axis], length - box.begin[axis]});
}

void reverse_along(const View& view, int axis) {
  const Box& box = view.box;
  const Index count = box.extent(axis);
  const Index width = box.extent(axis_x);
  const Index stride = view.strides[axis_x];
  const Index across = view.strides[axis];
  const Index rows = axis == axis_y ? count / 2 : box.extent(axis_y);
  const Box starts = box.with(axis_y, {box.begin[axis_y], box.begin[axis_y] + rows})
                         .with(axis_x, {box.begin[axis_x], box.begin[axis_x] + 1});
  if (starts.empty()) return;
  with_item_size(item_size(view.dtype), [&](auto size) {
    for_each_position(starts, [&](const Shape& start) {
      std::byte* one = view.at(start);
      std::byte* other = one + (count - 1 - 2 * (start[axis] - box.begin[axis])) * across;
      const Index onwards = axis == axis_x ? -stride : stride;
      std::array<std::byte, decltype(size)::value> held{};
      for (Index left = axis == axis_x ? width / 2 : width; left > 0; --left) {
        std::memcpy(held.data(), one, size);
        std::memcpy(one, other, size);
        std::memcpy(other, held.data(), size);
        one += stride;
        other += onwards;
      }
    });
  });
}

class FlippedReader final : public Reader {
 public:
  FlippedReader(const Source& stored, int axis, Index length)
      : stored_(stored), axis_(axis), length_(length), reader_(stored.open_reader()) {}

  void read(const View& out, Worker& worker) override {
    const Box from = intersect(mirrored(out.box, axis_, length_), Box::of(stored_.layout().shape));
    if (from.empty()) return;
    const View part = out.sub(mirrored(from, axis_, length_));
    reader_->read(part.moved_to(from.begin), worker);
    const Timer timer(worker.tally, Activity::decode, 0);
    reverse_along(part, axis_);
  }

 private:
  const Source& stored_;
  int axis_;
  Index length_;
  std::unique_ptr<Reader> reader_;
};

class FlippedSource final : public Source {
 public:
  FlippedSource(SourcePtr stored, int axis)
      : Source(layout_of(stored->layout(), axis)), stored_(std::move(stored)), axis_(axis) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<FlippedReader>(*stored_, axis_, layout().shape[axis_]);
  }

  StoredBox stored_box(const Box& box) const override {
    const Box stored = mirrored(box, axis_, layout().shape[axis_]);
    return stored_->stored_box(intersect(stored, Box::of(stored_->layout().shape)));
  }

 private:
  static Layout layout_of(Layout layout, int axis) {
    if (!layout.raw) layout.shape[axis] = round_up(layout.shape[axis], layout.grain[axis]);
    layout.memory.reset();
    for (Gap& gap : layout.gaps) gap.box = mirrored(gap.box, axis, layout.shape[axis]);
    return layout;
  }

  SourcePtr stored_;
  int axis_;
};

}  // namespace

Chain flipped(const Chain& frames, int axis, Box& box) {
  const auto source = std::make_shared<FlippedSource>(frames.shared_source(), axis);
  Info info = frames.source_info();
  const Index margin = source->layout().shape[axis] - info.shape[axis];
  info.shape[axis] += margin;
  info.axes[axis].translation -= info.axes[axis].scale * static_cast<double>(margin);
  box = mirrored(box, axis, info.shape[axis]);
  return {source, info};
}

}  // namespace voxmill::tomography
