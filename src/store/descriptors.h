#pragma once

#include <atomic>

#include "base/box.h"

// A process may have only so many files open. Shards that are read may keep a quarter of that
// limit, and so may shards that are written. A third of it is for the threads, which open one file
// each.

namespace voxmill {

/// The limit that `ulimit -n` shows.
Index most_open_files();

/// Grants the right to keep a file open, if fewer than `most` others have that right.
class DescriptorShare {
 public:
  DescriptorShare(std::atomic<Index>& taken, Index most)
      : taken_(taken), is_granted_(++taken <= most) {
    if (!is_granted_) --taken_;
  }
  DescriptorShare(const DescriptorShare&) = delete;
  DescriptorShare& operator=(const DescriptorShare&) = delete;
  ~DescriptorShare() {
    if (is_granted_) --taken_;
  }

  bool is_granted() const { return is_granted_; }

 private:
  std::atomic<Index>& taken_;
  bool is_granted_;
};

}  // namespace voxmill
