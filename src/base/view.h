#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "base/box.h"
#include "base/dtype.h"

namespace voxmill {

using Bytes = std::span<std::byte>;
using ConstBytes = std::span<const std::byte>;

struct View;

/// Memory that the processor cannot address, such as a GPU's. The `data` of a view of it is good
/// only for arithmetic, and of the functions here only `copy` takes such a view.
class OffHostMemory {
 public:
  OffHostMemory() = default;
  OffHostMemory(const OffHostMemory&) = delete;
  OffHostMemory& operator=(const OffHostMemory&) = delete;
  virtual ~OffHostMemory() = default;

  /// Copies between two views, of which at least one lies in this memory.
  virtual void copy(const View& from, const View& to) const = 0;
};

/// Strided memory that holds the voxels of `box`, addressed by global coordinates. It owns nothing.
struct View {
  std::byte* data = nullptr;  ///< The voxel at box.begin.
  DType dtype = DType::uint8;
  Box box;
  Shape strides{};                      ///< In bytes.
  const OffHostMemory* home = nullptr;  ///< It is null for the host's memory.

  static View dense(std::byte* data, DType dtype, const Box& box);

  std::byte* at(const Shape& position) const {
    Index offset = 0;
    for (int axis = 0; axis < rank; ++axis) {
      offset += (position[axis] - box.begin[axis]) * strides[axis];
    }
    return data + offset;
  }

  /// The part of this view inside `part`, which it must contain.
  View sub(const Box& part) const { return {at(part.begin), dtype, part, strides, home}; }
  /// A view that starts at the same byte, with another box and other strides.
  View restrided(const Box& other, const Shape& steps) const {
    return {data, dtype, other, steps, home};
  }
  /// The first voxel and every `steps`th after it, as the voxels of `picked`.
  View every(const Shape& steps, const Box& picked) const;
  /// The same memory under coordinates that start at `begin`.
  View moved_to(const Shape& begin) const;
  View permuted(const Order& order) const;

  Index byte_count() const { return box.size() * item_size(dtype); }
  /// Whether neighbours in x are neighbours in memory, which is what kernels need.
  bool has_rows() const { return box.extent(axis_x) <= 1 || strides[axis_x] == item_size(dtype); }
  bool is_dense() const;
  /// Whether the view lies on a device, or else has rows and voxels that are aligned for their
  /// type.
  bool suits_kernels() const;
  /// All bytes of the view, which must be dense.
  Bytes bytes() const { return {data, static_cast<std::size_t>(byte_count())}; }
};

/// A view, with the device's memory that it lies in.
struct Resident {
  std::shared_ptr<const OffHostMemory> memory;
  View view;
};

/// The first axis from which a view is contiguous. It is `rank` if not even the rows are.
int first_dense_axis(const View& view);

/// Calls `action(in_a, in_b, count)` for the longest runs of voxels that are contiguous in both of
/// two views of the same shape.
template <class Action>
void for_each_run(const View& a, const View& b, const Action& action) {
  if (a.box.empty()) return;
  Shape outer = a.box.shape();
  Index count = 1;
  const int first = std::max(first_dense_axis(a), first_dense_axis(b));
  for (int axis = first; axis < rank; ++axis) count *= std::exchange(outer[axis], 1);
  const int inner = std::max(first - 1, 0);
  const Index repeats = std::exchange(outer[inner], 1);
  const View from = a.moved_to({});
  const View to = b.moved_to({});
  for_each_position(Box::of(outer), [&](const Shape& position) {
    std::byte* const in_a = from.at(position);
    std::byte* const in_b = to.at(position);
    for (Index i = 0; i < repeats; ++i) {
      action(in_a + i * a.strides[inner], in_b + i * b.strides[inner], count);
    }
  });
}

/// Calls `action` on parts of at most `most` voxels.
template <class Action>
void for_each_part(const View& voxels, Index most, const Action& action) {
  if (voxels.box.empty()) return;
  Shape part = voxels.box.shape();
  while (product(part) > most) {
    Index& longest = *std::ranges::max_element(part);
    longest = ceil_div(longest, 2);
  }
  const Grid grid{part, voxels.box.begin};
  for_each_position(grid.cells(voxels.box), [&](const Shape& index) {
    action(voxels.sub(intersect(grid.box(index), voxels.box)));
  });
}

/// Calls `action` with the voxel size as a compile-time constant.
template <class Action>
void with_item_size(Index size, const Action& action) {
  if (size == 1) action(std::integral_constant<Index, 1>());
  if (size == 2) action(std::integral_constant<Index, 2>());
  if (size == 4) action(std::integral_constant<Index, 4>());
  if (size == 8) action(std::integral_constant<Index, 8>());
  if (size == 16) action(std::integral_constant<Index, 16>());
}

/// Copies between views of the same shape and dtype, whatever their strides and alignment.
void copy(const View& from, const View& to);

void fill(const View& view, const Voxel& value);

/// Whether every voxel has exactly the bytes of `value`.
bool is_filled(const View& view, const Voxel& value);

/// Reverses the bytes of each word of `word_size` bytes.
void swap_bytes(Bytes bytes, Index word_size);

}  // namespace voxmill
