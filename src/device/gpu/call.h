#pragma once

#include "device/gpu/lane.h"

namespace voxmill::gpu {

/// One use of a GPU. It brings arrays there and launches kernels, and `finish` takes results back.
class Call {
 public:
  explicit Call(Lane& lane) : lane_(lane) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { lane_.pop(taken_); }

  View take(DType dtype, const Box& box);
  /// Returns the same voxels on this device, with contiguous rows. It copies them if it must.
  View in(const View& view);
  /// Returns the array to which a kernel is to write all voxels of `view`. A call has at most one.
  View out(const View& view);
  /// Brings the bytes of `values` to the device.
  template <class T>
  View table(std::span<const T> values) {
    return in(bytes_of(const_cast<T*>(values.data()), values.size_bytes()));
  }
  /// Makes an array of 32-bit zeros on the device.
  View zeros(Index count);

  /// Copies between two views, of which at least one is on this device. It does not wait.
  void copy(const View& from, const View& to);

  Sweep sweep(const Shape& size) const;
  /// Makes a sweep of few groups, for kernels in which each group reports a result.
  Sweep short_sweep(const Shape& size) const;

  template <class... Values>
  void launch(const Kernel& kernel, Index groups, const Values&... values) {
    lane_.launch(kernel, groups, Arguments(values...));
  }
  /// Launches a kernel whose first parameter is a Walk.
  template <class... Values>
  void run(const Kernel& kernel, const Sweep& sweep, const Values&... values) {
    launch(kernel, sweep.groups, sweep.walk, values...);
  }
  /// Launches such a kernel whose last parameter is `sums`, and returns the totals of its two sums.
  template <class... Values>
  std::array<double, 2> run_summing(const Kernel& kernel, const Sweep& sweep,
                                    const Values&... values) {
    const View sums = take(DType::float64, Box::of({1, 1, 1, sweep.groups, 2}));
    run(kernel, sweep, values..., sums);
    std::array<double, 2> total{};
    for (const auto& [first, second] : fetch<std::array<double, 2>>(sums))
      total = {total[0] + first, total[1] + second};
    return total;
  }

  /// Brings the bytes of a dense view to the host.
  template <class T>
  std::vector<T> fetch(const View& view) {
    std::vector<T> values(view.byte_count() / sizeof(T));
    lane_.download(view,
                   View::dense(reinterpret_cast<std::byte*>(values.data()), view.dtype, view.box));
    return values;
  }

  void finish();

 private:
  static View bytes_of(void* data, std::size_t size);
  bool is_here(const View& view) const;
  /// Notes that `finish` must wait, if the view is one that others see.
  View touch(const View& view);

  Lane& lane_;
  int taken_ = 0;
  bool waits_ = false;
  std::optional<std::pair<View, View>> result_;
};

/// Calls `action` with two views; or if they are complex, with their real and then their imaginary
/// parts.
template <class Action>
void for_each_component(View a, View b, const Action& action) {
  const int count = is_complex(a.dtype) ? 2 : 1;
  if (count == 2) a.dtype = b.dtype = a.dtype == DType::complex64 ? DType::float32 : DType::float64;
  for (int i = 0; i < count; ++i, a.data += item_size(a.dtype), b.data += item_size(b.dtype))
    action(a, b);
}

/// Launches a kernel that takes `from`, `to` and then `values`, and treats each voxel alone.
template <class... Values>
void map_voxels(Lane& lane, const Kernel& kernel, const View& from, const View& to,
                const Values&... values) {
  require_real(from.dtype);
  if (to.box.empty()) return;
  Call call(lane);
  View in = call.in(from);
  View out = call.out(to);
  merge_axes({&in, &out});
  call.run(kernel, call.sweep(out.box.shape()), in, out, values...);
  call.finish();
}

/// An array that has one entry for each position along `axis`, as if it had the shape of `box`.
inline View along(const View& entries, int axis, Index step, const Box& box) {
  Shape strides{};
  strides[axis] = step;
  return entries.restrided(box, strides);
}

/// The program that copies voxels of this type. Only their size matters to it.
Variant copying(DType dtype);

}  // namespace voxmill::gpu
