#include "hdf5/pieces.h"

#include "base/error.h"

namespace voxmill::hdf5 {
namespace {

Index length_of(const Blocks& blocks) {
  return blocks.count * blocks.block;
}

/// Of the kth voxel that is selected.
Index position_of(const Blocks& blocks, Index k) {
  return blocks.start + k / blocks.block * blocks.stride + k % blocks.block;
}

Shape lengths_of(const Selection& selection) {
  Shape lengths{};
  for (int axis = 0; axis < rank; ++axis) lengths[axis] = length_of(selection[axis]);
  return lengths;
}

int long_axis_before(const Shape& lengths, int axis) {
  while (axis > 0 && lengths[axis - 1] == 1) --axis;
  return axis - 1;
}

/// The ranges of k over which both run without a jump.
std::vector<Range> common_runs(const Blocks& a, const Blocks& b) {
  std::vector<Range> runs;
  for (Index k = 0; k < length_of(a); k = runs.back().end) {
    runs.push_back({k, k + std::min(a.block - k % a.block, b.block - k % b.block)});
  }
  return runs;
}

void limit_pieces(Index count) {
  if (count > 4 * mebibyte) {
    fail(ErrorKind::unsupported,
         "the virtual dataset is made of {} separate pieces. Copy it into a plain one.", count);
  }
}

}  // namespace

Box Piece::to_source(const Box& part) const {
  Box result = Grid{}.box(origin);
  for (int axis = 0; axis < rank; ++axis) {
    if (source_axis[axis] < 0) continue;
    const Index start = origin[source_axis[axis]] + part.begin[axis] - box.begin[axis];
    result = result.with(source_axis[axis], {start, start + part.extent(axis)});
  }
  return result;
}

View Piece::to_source(const View& part) const {
  View result = View::dense(part.data, part.dtype, to_source(part.box));
  for (int axis = 0; axis < rank; ++axis) {
    if (source_axis[axis] >= 0) result.strides[source_axis[axis]] = part.strides[axis];
  }
  return result;
}

Box Piece::from_source(const Box& part) const {
  Box result = box;
  for (int axis = 0; axis < rank; ++axis) {
    if (source_axis[axis] < 0) continue;
    const Index start = box.begin[axis] + part.begin[source_axis[axis]] - origin[source_axis[axis]];
    result = result.with(axis, {start, start + part.extent(source_axis[axis])});
  }
  return result;
}

Selection resolve(const Selection& selection, const Shape& shape) {
  if (std::ssize(selection) > rank)
    fail(ErrorKind::unsupported, "a source has more than {} dimensions.", rank);
  Selection result(rank);
  std::ranges::copy(selection, result.end() - std::ssize(selection));
  Shape reach{};
  for (int axis = 0; axis < rank; ++axis) {
    Blocks& blocks = result[axis];
    const Index rest = std::max<Index>(shape[axis] - blocks.start, 0);
    if (selection.empty() || blocks.block == Blocks::unlimited) blocks.block = rest;
    if (blocks.count == Blocks::unlimited)
      blocks.count = ceil_div(rest, std::max<Index>(blocks.stride, 1));
    check_size({1, 1, 1, blocks.count, std::max(blocks.stride, blocks.block)}, 1);
    if (blocks.stride == blocks.block) blocks = {.start = blocks.start, .block = length_of(blocks)};
    reach[axis] = length_of(blocks);
  }
  check_size(reach, 1);
  return result;
}

Index count_selected(const Selection& selection) {
  return product(lengths_of(selection));
}

std::vector<Box> boxes_of(const Selection& selection) {
  std::vector<Box> boxes;
  for (const Piece& piece : pair_up(selection, selection)) boxes.push_back(piece.box);
  return boxes;
}

std::vector<Piece> pair_up(const Selection& from, const Selection& to) {
  if (count_selected(to) == 0) return {};
  // The last axes are paired while their lengths agree. What comes before is taken voxel by voxel.
  Shape from_rest = lengths_of(from);
  Shape to_rest = lengths_of(to);
  Piece model;
  std::array<std::vector<Range>, rank> runs;
  Shape run_counts = ones;
  while (true) {
    const int a = long_axis_before(to_rest, rank);
    const int b = long_axis_before(from_rest, rank);
    if (a < 0 || b < 0) break;
    const bool first = long_axis_before(to_rest, a) < 0 && long_axis_before(from_rest, b) < 0;
    if (to_rest[a] != from_rest[b] && !first) break;
    limit_pieces(std::max(to[a].count, from[b].count));
    model.source_axis[a] = b;
    runs[a] = common_runs(to[a], from[b]);
    run_counts[a] = std::ssize(runs[a]);
    to_rest[a] = from_rest[b] = 1;
  }
  limit_pieces(product(to_rest) * product(run_counts));
  std::vector<Piece> pieces;
  for (Index n = 0; n < product(to_rest); ++n) {
    for_each_position(Box::of(run_counts), [&](const Shape& picks) {
      Shape to_k = Box::of(to_rest).position(n);
      Shape from_k = Box::of(from_rest).position(n);
      Shape size = ones;
      for (int axis = 0; axis < rank; ++axis) {
        if (model.source_axis[axis] < 0) continue;
        to_k[axis] = from_k[model.source_axis[axis]] = runs[axis][picks[axis]].begin;
        size[axis] = runs[axis][picks[axis]].size();
      }
      Piece& piece = pieces.emplace_back(model);
      for (int axis = 0; axis < rank; ++axis) {
        piece.origin[axis] = position_of(from[axis], from_k[axis]);
        piece.box.begin[axis] = position_of(to[axis], to_k[axis]);
        piece.box.end[axis] = piece.box.begin[axis] + size[axis];
      }
    });
  }
  return pieces;
}

}  // namespace voxmill::hdf5
