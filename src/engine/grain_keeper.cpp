#include "engine/grain_keeper.h"

#include "base/process/waiting.h"

namespace voxmill {

GrainKeeper::GrainKeeper(const Chain& volume, const Plan& plan, Bytes memory)
    : volume_(volume), plan_(plan) {
  for (Index i = plan.kept.blocks; i-- > 0;) free_.push_back(&memory[i * plan.kept.block_bytes]);
}

Index GrainKeeper::count_users(const Tile& tile, Range range) const {
  const int axis = plan_.kept.axis;
  const Stage& stage = plan_.stages[0];
  Index users = 1;
  for (const Index direction : {-1, 1}) {
    Shape index = tile.index;
    while ((index[axis] += direction) >= 0 && index[axis] < stage.tile_count[axis]) {
      const Box other = intersect(stage.tiles.box(index), Box::of(stage.level.shape));
      const Range needed = volume_.input_range(axis, other.range(axis));
      if (needed.end <= range.begin || needed.begin >= range.end) break;
      ++users;
    }
  }
  return users;
}

void GrainKeeper::read(const Tile& tile, const View& out, Reader& reader, Worker& worker) {
  const int axis = plan_.kept.axis;
  if (axis < 0) {
    reader.read(out, worker);
    return;
  }
  const Source::Layout& source = volume_.source().layout();
  const Index start = out.box.begin[axis] - out.box.begin[axis] % source.grain[axis];
  const Box kept =
      out.box.with(axis, {start, std::min(start + source.grain[axis], source.shape[axis])});
  const Index users = count_users(tile, kept.range(axis));
  if (users == 1) {
    reader.read(out, worker);
    return;
  }
  std::pair key{tile.index, kept.begin};
  key.first[axis] = 0;

  std::unique_lock lock(mutex_);
  const auto [place, added] = entries_.try_emplace(key);
  Entry& entry = place->second;
  if (added) {
    entry.uses_left = users;
    // The plan has a block for each; were it wrong, we would pay in decodes and not in memory.
    if (!free_.empty()) {
      entry.block = free_.back();
      free_.pop_back();
    }
  }
  lock.unlock();

  if (entry.block == nullptr) {
    reader.read(out, worker);
  } else {
    const View view = View::dense(entry.block, out.dtype, kept);
    {
      std::unique_lock decoding(entry.mutex, std::try_to_lock);
      if (!decoding) {
        const Waiting waiting;
        decoding.lock();
      }
      if (!entry.decoded) reader.read(view, worker);
      entry.decoded = true;
    }
    const Timer timer(worker.tally, Activity::decode, 0);
    copy(view.sub(out.box), out);
  }

  lock.lock();
  if (--entry.uses_left > 0) return;
  if (entry.block != nullptr) free_.push_back(entry.block);
  entries_.erase(place);
}

}  // namespace voxmill
