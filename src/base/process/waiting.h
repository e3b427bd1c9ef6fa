#pragma once

#include <semaphore>

// A pass over a network has many more threads than cores. A thread holds a core while it computes,
// and lends it out while it waits.

namespace voxmill {

using Cores = std::counting_semaphore<>;

/// This many threads keep a link of 10 Gbit/s busy with chunks of 512 KiB, at 50 ms a request.
inline constexpr int distant_threads = 128;

/// Holds one of `cores` for this thread, unless that is null.
class Computing {
 public:
  explicit Computing(Cores* cores);
  Computing(const Computing&) = delete;
  Computing& operator=(const Computing&) = delete;
  ~Computing();

 private:
  Cores* cores_;
};

/// Lends out this thread's core, if it holds one. A thread must also lend out its core before it
/// takes a lock that a waiting thread may hold.
class Waiting {
 public:
  Waiting();
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting();

 private:
  Cores* cores_;
};

}  // namespace voxmill
