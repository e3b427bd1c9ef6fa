#include "device/gpu/call.h"

#include "device/gpu/gpu.h"

namespace voxmill::gpu {
namespace {

/// Returns the view with each complex voxel as two words side by side.
View as_words(View view) {
  view.dtype = view.dtype == DType::complex64 ? DType::float32 : DType::float64;
  view.box.end[axis_x] += view.box.extent(axis_x);
  view.strides[axis_x] = item_size(view.dtype);
  return view;
}

}  // namespace

Variant copying(DType dtype) {
  return {"copy", find_dtype('u', item_size(dtype)).value_or(dtype)};
}

View Call::bytes_of(void* data, std::size_t size) {
  return View::dense(static_cast<std::byte*>(data), DType::uint8,
                     Box::of({1, 1, 1, 1, static_cast<Index>(size)}));
}

bool Call::is_here(const View& view) const {
  return &device_of(view) == &lane_.gpu();
}

View Call::touch(const View& view) {
  waits_ = waits_ || Memory::of(view).is_shared;
  return view;
}

View Call::take(DType dtype, const Box& box) {
  const View view = lane_.push(dtype, box);
  ++taken_;
  return view;
}

View Call::in(const View& view) {
  if (is_here(view) && view.has_rows()) return touch(view);
  const View near = take(view.dtype, view.box);
  copy(view, near);
  return near;
}

View Call::out(const View& view) {
  if (is_here(view) && view.has_rows()) return touch(view);
  return result_.emplace(take(view.dtype, view.box), view).first;
}

View Call::zeros(Index count) {
  const View view = take(DType::uint32, Box::of({1, 1, 1, 1, count}));
  run({copying(view.dtype), "clear_words"}, sweep(view.box.shape()), view);
  return view;
}

void Call::copy(const View& from, const View& to) {
  if (is_here(from) && is_here(to) && from.is_dense() && to.is_dense()) {
    lane_.duplicate(touch(from), touch(to));
  } else if (is_here(from) && is_here(to)) {
    const bool words = is_complex(from.dtype) && from.has_rows() && to.has_rows();
    touch(from);
    touch(to);
    for_each_component(words ? as_words(from) : from, words ? as_words(to) : to,
                       [&](View a, View b) {
                         merge_axes({&a, &b});
                         run({copying(a.dtype), "copy_words"}, sweep(a.box.shape()), a, b);
                       });
  } else if (from.home != nullptr && to.home != nullptr) {
    // A copy between two devices goes through the host.
    const Buffer buffer(from.byte_count());
    const View between = View::dense(buffer.bytes().data(), from.dtype, from.box);
    is_here(from) ? copy(from, between) : voxmill::copy(from, between);
    is_here(to) ? copy(between, to) : voxmill::copy(between, to);
  } else if (!(is_here(from) ? from : to).is_dense()) {
    const View dense = take(from.dtype, from.box);
    copy(from, dense);
    copy(dense, to);
  } else if (is_here(from)) {
    lane_.download(from, to);
  } else {
    lane_.upload(from, touch(to));
  }
}

Sweep Call::sweep(const Shape& size) const {
  return {lane_.gpu().runtime().geometry, size};
}

Sweep Call::short_sweep(const Shape& size) const {
  return {lane_.gpu().runtime().geometry, size, 4};
}

void Call::finish() {
  if (result_) copy(result_->first, result_->second);
  if (waits_) lane_.wait();
}

}  // namespace voxmill::gpu
