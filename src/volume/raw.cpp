#include "volume/raw.h"

namespace voxmill {
namespace {

/// Reading this much in vain costs about what another call would.
constexpr Index harmless_gap = 8 * kibibyte;

Index offset_of(const Shape& position, const Shape& strides) {
  Index offset = 0;
  for (int axis = 0; axis < rank; ++axis) offset += position[axis] * strides[axis];
  return offset;
}

int first_long_axis(const Box& box) {
  int axis = 0;
  while (axis < rank - 1 && box.extent(axis) == 1) ++axis;
  return axis;
}

template <class Action>
void for_each_slice(const View& view, int axis, Index thickness, const Action& action) {
  for (Index at = view.box.begin[axis]; at < view.box.end[axis]; at += thickness) {
    action(view.sub(view.box.with(axis, {at, std::min(at + thickness, view.box.end[axis])})));
  }
}

void read_piece(const ReadAt& read, const RawArray& array, const Shape& strides, const View& out,
                Scratch& scratch) {
  Index span = item_size(out.dtype);
  Index widest_gap = 0;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (out.box.extent(axis) == 1) continue;
    widest_gap = std::max(widest_gap, strides[axis] - span);
    span += (out.box.extent(axis) - 1) * strides[axis];
  }
  const bool direct = widest_gap == 0 && out.is_dense();
  if (direct || (widest_gap <= harmless_gap && span <= raw_piece_bytes)) {
    Scratch::Frame frame(scratch);
    const Bytes bytes = direct ? out.bytes() : frame.take(span);
    read(array.offset + offset_of(out.box.begin, strides), bytes);
    if (array.swapped) swap_bytes(bytes, word_size(out.dtype));
    if (!direct) copy({bytes.data(), out.dtype, out.box, strides}, out);
    return;
  }
  const int axis = first_long_axis(out.box);
  const Index thickness = widest_gap <= harmless_gap ? raw_piece_bytes / strides[axis] : 1;
  for_each_slice(out, axis, std::clamp<Index>(thickness, 1, out.box.extent(axis) - 1),
                 [&](const View& part) { read_piece(read, array, strides, part, scratch); });
}

void write_piece(const WriteAt& write, const RawArray& array, const Shape& strides,
                 const View& voxels, Scratch& scratch) {
  const bool one_run = View{nullptr, voxels.dtype, voxels.box, strides}.is_dense();
  const Index offset = array.offset + offset_of(voxels.box.begin, strides);
  if (one_run && voxels.is_dense()) {
    write(offset, voxels.bytes());
  } else if (one_run && voxels.byte_count() <= raw_piece_bytes) {
    Scratch::Frame frame(scratch);
    const View gathered = frame.take(voxels.dtype, voxels.box);
    copy(voxels, gathered);
    write(offset, gathered.bytes());
  } else {
    const int axis = first_long_axis(voxels.box);
    for_each_slice(voxels, axis, one_run ? voxels.box.extent(axis) / 2 : 1,
                   [&](const View& part) { write_piece(write, array, strides, part, scratch); });
  }
}

Sink::Layout raw_layout(const Shape& shape, DType dtype, Index extra_scratch) {
  return {.chunk = raw_grain(shape, dtype),
          .file = {},
          .needs = {raw_needs.scratch + extra_scratch, 0}};
}

}  // namespace

void read_raw(const ReadAt& read, const RawArray& array, const View& out, Worker& worker) {
  const Timer timer(worker.tally, Activity::read, out.byte_count());
  const Shape strides = View::dense(nullptr, out.dtype, Box::of(array.shape)).strides;
  read_piece(read, array, strides, out, worker.scratch);
}

void write_raw(const WriteAt& write, const RawArray& array, const View& voxels, Worker& worker) {
  const Timer timer(worker.tally, Activity::write, voxels.byte_count());
  const Shape strides = View::dense(nullptr, voxels.dtype, Box::of(array.shape)).strides;
  write_piece(write, array, strides, voxels, worker.scratch);
}

Shape raw_grain(const Shape& shape, DType dtype) {
  Shape limit = shape;
  for (Index& length : limit) length = std::max<Index>(length, 1);
  return grow_to(ones, limit, 32 * kibibyte / item_size(dtype));
}

RawSink::RawSink(Path path, const Shape& shape, DType dtype, Index offset, Index extra_scratch)
    : Sink(raw_layout(shape, dtype, extra_scratch)),
      path_(std::move(path)),
      stored_{offset, shape} {}

void RawSink::write(const View& voxels, Worker& worker) {
  if (!file_) return;
  write_raw([&file = *file_](Index offset, ConstBytes bytes) { file.write(offset, bytes); },
            stored_, voxels, worker);
}

void RawSink::finish() {
  if (!file_) return;
  write_metadata(*file_);
  file_->close();
}

}  // namespace voxmill
