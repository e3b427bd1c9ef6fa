#pragma once

#include <complex>
#include <functional>
#include <vector>

#include "base/memory.h"

namespace voxmill {

/// The least length from `length` on that has no prime factors but 2, 3 and 5.
Index smooth_length(Index length);

/// Calls `work(i)` for each i below a count, perhaps on several threads.
using Loop = std::function<void(Index count, const std::function<void(Index)>& work)>;

/// A frequency along z, y and x, in cycles per voxel.
using Frequency = std::array<double, 3>;

/// Real voxels along z, y and x, which become the half of their spectrum in place, and back.
template <class T>
class Fourier {
 public:
  /// All voxels start as 0.
  explicit Fourier(const Shape& shape);

  const Shape& shape() const { return shape_; }
  T* row(Index z, Index y) {
    return reinterpret_cast<T*>(&values_[(z * shape_[axis_y] + y) * half_]);
  }
  /// Copies float64 voxels into the first corner. The other voxels keep their values.
  void load(const View& from);
  void store(const View& to);

  void analyse(const Loop& loop = {});
  /// Transforms each row by itself, along x alone.
  void analyse_rows();
  /// Undoes `analyse`, with the scale included.
  void synthesise(const Loop& loop = {});

  std::span<std::complex<T>> spectrum() { return values_; }
  /// Calls `action(frequency, value)` in the order of `spectrum`.
  template <class Action>
  void for_each_frequency(const Action& action) {
    const auto along = [this](int axis, Index i) {
      const Index n = shape_[axis];
      return static_cast<double>(2 * i > n ? i - n : i) / static_cast<double>(n);
    };
    std::complex<T>* value = values_.data();
    for (Index z = 0; z < shape_[axis_z]; ++z) {
      for (Index y = 0; y < shape_[axis_y]; ++y) {
        Frequency k{along(axis_z, z), along(axis_y, y), 0};
        for (Index x = 0; x < half_; ++x) {
          k[2] = along(axis_x, x);
          action(static_cast<const Frequency&>(k), *value++);
        }
      }
    }
  }

 private:
  void transform_planes(bool forward, const Loop& loop);
  void transform_columns(bool forward, const Loop& loop);

  Shape shape_;
  Index half_;
  std::vector<std::complex<T>> values_;
};

/// Cyclic convolution with an even kernel, whose first voxel is its centre. It is thread-safe.
template <class T>
class Convolution {
 public:
  /// The kernel is float64.
  explicit Convolution(const View& kernel);
  Convolution(const Shape& shape, const std::function<double(const Frequency&)>& response);

  const Shape& shape() const { return shape_; }
  void apply(Fourier<T>& voxels, const Loop& loop = {}) const;
  /// Convolves float64 voxels that are no larger than the kernel, padded with 0. `to` may be
  /// `from`.
  void apply(const View& from, const View& to) const;

 private:
  Shape shape_;
  std::vector<T> response_;
};

}  // namespace voxmill
