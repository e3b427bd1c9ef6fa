#include "formats/ome_zarr/empty_level.h"

#include <cstring>

#include "zarr/remote_chunks.h"

namespace voxmill {
namespace {

constexpr Index most_sampled_blocks = 1024;
constexpr Index enough_blocks_with_specks = 16;
constexpr Index most_sampled_block_bytes = 64 * mebibyte;

/// A level is solid where a whole window of the downsampling differs from the fill value. Every
/// usual method would then have left a voxel in the next level.
enum class LevelContent : std::uint8_t { blank, specks, solid };

LevelContent content_of_block(const View& block, const Grid& windows, const Voxel& fill) {
  LevelContent content = LevelContent::blank;
  for_each_position(windows.cells(block.box), [&](const Shape& index) {
    Index set = 0;
    for_each_position(intersect(windows.box(index), block.box), [&](const Shape& position) {
      if (std::memcmp(block.at(position), fill.data(), item_size(block.dtype)) != 0) ++set;
    });
    if (set == 0) return;
    content = std::max(content,
                       set == product(windows.cell) ? LevelContent::solid : LevelContent::specks);
  });
  return content;
}

}  // namespace

bool finer_levels_hold_only_specks(const StorePtr& image, const std::vector<Dataset>& levels,
                                   std::size_t level) {
  Index blocks_left = most_sampled_blocks;
  Index with_specks = 0;
  Worker worker;
  for (; level > 0 && with_specks == 0 && blocks_left > 0; --level) {
    const Shape coarser = zarr::open_array(image, levels[level].path).shape;
    const zarr::Array finer = zarr::open_array(image, levels[level - 1].path);
    Grid windows;
    Grid blocks;
    for (int axis = 0; axis < rank; ++axis) {
      const Index length = std::max<Index>(coarser[axis], 1);
      windows.cell[axis] = std::max<Index>((finer.shape[axis] + length / 2) / length, 1);
      blocks.cell[axis] = round_up(finer.chunk[axis], windows.cell[axis]);
    }
    const SourcePtr source = zarr::make_source(zarr::watch_remote_chunks(finer, true));
    const auto reader = source->open_reader();
    const Box whole = Box::of(finer.shape);
    const Box cells = blocks.cells(whole);
    for (Index i = 0;
         i < cells.size() && with_specks < enough_blocks_with_specks && blocks_left-- > 0; ++i) {
      const Box box = intersect(blocks.box(cells.position(i)), whole);
      if (box.size() * item_size(finer.dtype) > most_sampled_block_bytes) return false;
      Scratch::Frame frame(worker.scratch);
      const View block = frame.take(finer.dtype, box);
      read_box(*source, *reader, block, worker);
      const LevelContent content = content_of_block(block, windows, finer.fill);
      if (content == LevelContent::solid) return false;
      if (content == LevelContent::specks) ++with_specks;
    }
  }
  return with_specks > 0;
}

}  // namespace voxmill
