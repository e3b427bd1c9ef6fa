#include "base/box.h"

#include <numeric>

#include "base/error.h"

namespace voxmill {

void check_size(const Shape& shape, Index item_size) {
  constexpr Index limit = Index{1} << 56;
  Index bytes = item_size;
  for (const Index length : shape) {
    if (length < 0) fail(ErrorKind::corrupt, "an axis has the negative length {}.", length);
    if (length > limit / bytes) {
      fail(ErrorKind::unsupported, "the shape describes more than {}.", format_bytes(limit));
    }
    bytes *= std::max<Index>(length, 1);
  }
}

Index common_multiple(Index a, Index b, Index limit) {
  const Index times = a / std::gcd(a, b);
  return times > limit / b ? limit : times * b;
}

Shape permute(const Shape& shape, const Order& order) {
  Shape result{};
  for (int axis = 0; axis < rank; ++axis) result[axis] = shape[order[axis]];
  return result;
}

Order inverse(const Order& order) {
  Order result{};
  for (int axis = 0; axis < rank; ++axis) result[order[axis]] = axis;
  return result;
}

Shape grow_to(Shape shape, const Shape& limit, Index count) {
  for (int axis = rank - 1; axis >= 0; --axis) {
    while (product(shape) < count && shape[axis] < limit[axis]) {
      shape[axis] = std::min(2 * shape[axis], limit[axis]);
    }
  }
  return shape;
}

Box Box::with(int axis, Range range) const {
  Box result = *this;
  result.begin[axis] = range.begin;
  result.end[axis] = range.end;
  return result;
}

Shape Box::position(Index n) const {
  Shape result{};
  for (int axis = rank - 1; axis >= 0; --axis) {
    const Index length = std::max<Index>(extent(axis), 1);
    result[axis] = begin[axis] + n % length;
    n /= length;
  }
  return result;
}

Index Box::offset(const Shape& position) const {
  Index n = 0;
  for (int axis = 0; axis < rank; ++axis) n = n * extent(axis) + position[axis] - begin[axis];
  return n;
}

Box intersect(const Box& a, const Box& b) {
  Box result;
  for (int axis = 0; axis < rank; ++axis) {
    result.begin[axis] = std::max(a.begin[axis], b.begin[axis]);
    result.end[axis] = std::max(result.begin[axis], std::min(a.end[axis], b.end[axis]));
  }
  return result;
}

Box permute(const Box& box, const Order& order) {
  return {permute(box.begin, order), permute(box.end, order)};
}

Box Grid::cells(const Box& box) const {
  Box result;
  if (box.empty()) return result;
  for (int axis = 0; axis < rank; ++axis) {
    result.begin[axis] = (box.begin[axis] - origin[axis]) / cell[axis];
    result.end[axis] = ceil_div(box.end[axis] - origin[axis], cell[axis]);
  }
  return result;
}

Box Grid::box(const Shape& index) const {
  Box result;
  for (int axis = 0; axis < rank; ++axis) {
    result.begin[axis] = origin[axis] + index[axis] * cell[axis];
    result.end[axis] = result.begin[axis] + cell[axis];
  }
  return result;
}

}  // namespace voxmill
