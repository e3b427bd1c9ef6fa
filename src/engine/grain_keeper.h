#pragma once

#include <map>
#include <mutex>

#include "engine/schedule.h"

namespace voxmill {

/// Keeps a decoded grain until the last tile along one axis that needs it has had it.
/// Unlike a cache it knows the future, so the count of decodes is exact. Thread-safe.
class GrainKeeper {
 public:
  GrainKeeper(const Chain& volume, const Plan& plan, Bytes memory);

  /// Fills `out`, which is all that `tile` needs of one grain.
  void read(const Tile& tile, const View& out, Reader& reader, Worker& worker);

 private:
  struct Entry {
    std::mutex mutex;
    std::byte* block = nullptr;
    bool decoded = false;
    Index uses_left = 0;
  };

  /// How many tiles of the column through `tile` need some of `range`.
  Index count_users(const Tile& tile, Range range) const;

  const Chain& volume_;
  const Plan& plan_;
  std::mutex mutex_;
  std::vector<std::byte*> free_;
  /// The key is the column of tiles, and the first voxel of what is kept.
  std::map<std::pair<Shape, Shape>, Entry> entries_;
};

}  // namespace voxmill
