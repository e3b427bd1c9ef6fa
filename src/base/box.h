#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace voxmill {

using Index = std::int64_t;

// Inside the engine every array has these five axes; those that the data lacks have length 1.
inline constexpr int rank = 5;
inline constexpr int axis_t = 0;
inline constexpr int axis_c = 1;
inline constexpr int axis_z = 2;
inline constexpr int axis_y = 3;
inline constexpr int axis_x = 4;
inline constexpr std::string_view axis_names = "tczyx";

inline constexpr Index kibibyte = 1024;
inline constexpr Index mebibyte = 1024 * kibibyte;
inline constexpr Index gibibyte = 1024 * mebibyte;

/// Five lengths, or five coordinates.
using Shape = std::array<Index, rank>;
inline constexpr Shape ones{1, 1, 1, 1, 1};

/// A permutation of the axes: axis a of the result is axis order[a] of the original.
using Order = std::array<int, rank>;

/// Divides and rounds up. `a` must not be negative, and `b` must be positive.
constexpr Index ceil_div(Index a, Index b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

constexpr Index round_up(Index a, Index b) {
  return ceil_div(a, b) * b;
}

constexpr Index product(const Shape& shape) {
  return shape[0] * shape[1] * shape[2] * shape[3] * shape[4];
}

/// Throws unless the lengths are sane and the array's bytes stay far from overflowing an Index.
void check_size(const Shape& shape, Index item_size);

/// The least common multiple, or `limit` if that is less.
Index common_multiple(Index a, Index b, Index limit);

Shape permute(const Shape& shape, const Order& order);
Order inverse(const Order& order);

/// Doubles `shape`, x first and within `limit`, until it holds at least `count` elements.
Shape grow_to(Shape shape, const Shape& limit, Index count);

/// A half-open interval along one axis.
struct Range {
  Index begin = 0;
  Index end = 0;
  Index size() const { return end - begin; }
};

/// A half-open region.
struct Box {
  Shape begin{};
  Shape end{};

  static Box of(const Shape& shape) { return {{}, shape}; }
  Index extent(int axis) const { return std::max<Index>(0, end[axis] - begin[axis]); }
  Shape shape() const { return {extent(0), extent(1), extent(2), extent(3), extent(4)}; }
  Index size() const { return product(shape()); }
  bool empty() const { return size() == 0; }
  Range range(int axis) const { return {begin[axis], end[axis]}; }
  /// This box with another interval along one axis.
  Box with(int axis, Range range) const;
  /// The `n`th position in C order. `offset` is the inverse.
  Shape position(Index n) const;
  Index offset(const Shape& position) const;
  bool operator==(const Box&) const = default;
};

Box intersect(const Box& a, const Box& b);
Box permute(const Box& box, const Order& order);

/// Space cut into equal cells. Only positions at or after `origin` belong to it.
struct Grid {
  Shape cell = ones;
  Shape origin{};

  /// The indices of the cells that `box` touches.
  Box cells(const Box& box) const;
  Box box(const Shape& index) const;
};

/// Calls `action(position)` for every position of `box` in C order.
template <class Action>
void for_each_position(const Box& box, const Action& action) {
  if (box.empty()) return;
  Shape at = box.begin;
  while (true) {
    action(static_cast<const Shape&>(at));
    int axis = rank - 1;
    for (; axis >= 0 && ++at[axis] == box.end[axis]; --axis) at[axis] = box.begin[axis];
    if (axis < 0) return;
  }
}

}  // namespace voxmill
