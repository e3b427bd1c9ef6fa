#include "match/search_plan.h"

namespace voxmill {
namespace {

// In the units of TileCost.
constexpr double rotation_cost = 100;  ///< Per voxel of the template and kernel, twice for a pair.
constexpr double loading_cost = 40;    ///< Per voxel of a tile's input.

struct Cut {
  Index size = 1;
  Index valid = 1;
  Index tiles = 1;
};

bool is_smooth(Index length) {
  for (const int factor : {2, 3, 5}) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

/// For each number of tiles, the two shortest transforms that give it.
std::vector<Cut> cuts_of(Index length, Index kernel) {
  std::vector<Cut> cuts;
  for (Index size = kernel; size <= std::max<Index>(1024, 8 * kernel); ++size) {
    if (!is_smooth(size)) continue;
    const Index tiles = ceil_div(length, size - kernel + 1);
    // A tile that is nearly all overlap saves little memory, at a great price.
    if (tiles > 1 && size - kernel < kernel / 4) continue;
    if (std::ranges::count(cuts, tiles, &Cut::tiles) < 2)
      cuts.push_back({size, ceil_div(length, tiles), tiles});
  }
  return cuts;
}

}  // namespace

SearchPlan plan_search(const SearchProblem& problem, Index budget, const Device& device) {
  std::array<std::vector<Cut>, rank> cuts;
  Shape counts{};
  for (int axis = 0; axis < rank; ++axis) {
    cuts[axis] = cuts_of(problem.region[axis], problem.tile.kernel[axis]);
    counts[axis] =
        problem.region[axis] == 1 && problem.tile.kernel[axis] == 1 ? 1 : std::ssize(cuts[axis]);
  }
  SearchPlan best{problem.tile, std::numeric_limits<Index>::max()};
  double least = std::numeric_limits<double>::infinity();
  for_each_position(Box::of(counts), [&](const Shape& picks) {
    TileLayout tile = problem.tile;
    double tiles = 1;
    for (int axis = 0; axis < rank; ++axis) {
      const Cut& cut = cuts[axis][picks[axis]];
      tile.size[axis] = cut.size;
      tile.valid[axis] = cut.valid;
      tiles *= static_cast<double>(cut.tiles);
    }
    const TileCost cost = device.correlator_cost(tile);
    const Index shared = cost.shared_bytes + product(tile.size) * problem.voxel_bytes;
    const Index own =
        cost.thread_bytes + problem.thread_bytes + 24 * tile.size[axis_y] * tile.size[axis_x];
    tile.threads =
        static_cast<int>(std::clamp<Index>((budget - shared) / own, 1, problem.tile.threads));
    const Index bytes = shared + tile.threads * own;
    if (bytes > budget) {
      if (bytes < best.bytes && std::isinf(least)) best = {tile, bytes};
      return;
    }
    const double pair = cost.pair + 2 * rotation_cost * static_cast<double>(product(tile.kernel)) *
                                        (tile.scoring == Scoring::plain ? 1 : 2);
    const double loading = cost.pair + loading_cost * static_cast<double>(product(tile.size));
    // Twice the memory must gain a tenth to be worth it, as the model flatters large tiles.
    const double time =
        tiles * (pair * static_cast<double>(ceil_div(problem.pairs, tile.threads)) + loading) *
        (1 + 0.12 * std::log2(1 + static_cast<double>(own) / (32 * mebibyte)));
    if (time < least) {
      least = time;
      best = {tile, bytes};
    }
  });
  return best;
}

}  // namespace voxmill
