#pragma once

#include "device/gpu/lane.h"

namespace voxmill::gpu {

/// One call of a Device: it brings arrays to the GPU, launches, and `finish` takes results back.
class Call {
 public:
  explicit Call(Lane& lane) : lane_(lane) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { lane_.pop(taken_); }

  View take(DType dtype, const Box& box);
  /// The same voxels on this device, with rows.
  View in(const View& view);
  /// Where a kernel is to write all voxels of `view`. A call has at most one.
  View out(const View& view);
  /// The bytes of `values`.
  template <class T>
  View table(std::span<const T> values) {
    return in(bytes_of(const_cast<T*>(values.data()), values.size_bytes()));
  }
  /// Of 32 bits.
  View zeros(Index count);

  /// Between any two views, of which one is on this device. It does not wait.
  void copy(const View& from, const View& to);

  Sweep sweep(const Shape& size) const;
  /// With few groups, for kernels where each has a result.
  Sweep short_sweep(const Shape& size) const;

  template <class... Values>
  void launch(const Kernel& kernel, Index groups, const Values&... values) {
    lane_.launch(kernel, groups, Arguments(values...));
  }
  /// For a kernel that takes a Walk first.
  template <class... Values>
  void run(const Kernel& kernel, const Sweep& sweep, const Values&... values) {
    launch(kernel, sweep.groups, sweep.walk, values...);
  }
  /// For one that also takes `sums` last, and reports two.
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

  /// The bytes of a dense view.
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

/// The program that moves voxels of this type about, which only their size decides.
Variant copying(DType dtype);

}  // namespace voxmill::gpu
