#include "hdf5/pieces.h"

#include "base/error.h"

namespace voxmill::hdf5 {
namespace {

constexpr Index most_position = Index{1} << 56;

Index length_of(const Blocks& blocks) {
  return blocks.count * blocks.block;
}

/// Returns the position of the kth selected voxel.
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

/// Returns the end of the range from k on in which neither selection jumps.
Index end_of_run(const Blocks& a, const Blocks& b, Index k) {
  return k + std::min(a.block - k % a.block, b.block - k % b.block);
}

/// The last axes are paired while their lengths agree. What comes before is taken voxel by voxel.
struct Pairing {
  Shape from_rest;
  Shape to_rest;
  Order source_axis{-1, -1, -1, -1, -1};

  Pairing(const Selection& from, const Selection& to)
      : from_rest(lengths_of(from)), to_rest(lengths_of(to)) {
    while (true) {
      const int a = long_axis_before(to_rest, rank);
      const int b = long_axis_before(from_rest, rank);
      if (a < 0 || b < 0) break;
      const bool first = long_axis_before(to_rest, a) < 0 && long_axis_before(from_rest, b) < 0;
      if (to_rest[a] != from_rest[b] && !first) break;
      source_axis[a] = b;
      to_rest[a] = from_rest[b] = 1;
    }
  }
};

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
    const auto is_sane = [](Index value, Index least) {
      return value >= least && value < most_position;
    };
    if (!is_sane(blocks.start, 0) || !is_sane(blocks.stride, 1) ||
        !is_sane(blocks.count, Blocks::unlimited) || !is_sane(blocks.block, Blocks::unlimited)) {
      fail(ErrorKind::corrupt, "the virtual dataset maps voxels past the limit of {}.",
           most_position);
    }
    const Index rest = std::max<Index>(shape[axis] - blocks.start, 0);
    if (selection.empty() || blocks.block == Blocks::unlimited) blocks.block = rest;
    if (blocks.count == Blocks::unlimited) blocks.count = ceil_div(rest, blocks.stride);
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

Index count_pieces(const Selection& from, const Selection& to) {
  if (count_selected(to) == 0) return 0;
  const Pairing pairing(from, to);
  Index count = product(pairing.to_rest);
  for (int axis = 0; axis < rank && count <= most_pieces; ++axis) {
    if (pairing.source_axis[axis] < 0) continue;
    const Blocks& a = to[axis];
    const Blocks& b = from[pairing.source_axis[axis]];
    Index runs = 0;
    for (Index k = 0; k < length_of(a) && runs <= most_pieces; k = end_of_run(a, b, k)) ++runs;
    count *= runs;
  }
  return count;
}

std::vector<Piece> pair_up(const Selection& from, const Selection& to) {
  if (count_selected(to) == 0) return {};
  const Pairing pairing(from, to);
  const Shape& from_rest = pairing.from_rest;
  const Shape& to_rest = pairing.to_rest;
  const Piece model{.source_axis = pairing.source_axis};
  std::array<std::vector<Range>, rank> runs;
  Shape run_counts = ones;
  for (int axis = 0; axis < rank; ++axis) {
    if (model.source_axis[axis] < 0) continue;
    for (Index k = 0; k < length_of(to[axis]); k = runs[axis].back().end)
      runs[axis].push_back({k, end_of_run(to[axis], from[model.source_axis[axis]], k)});
    run_counts[axis] = std::ssize(runs[axis]);
  }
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
