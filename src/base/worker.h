#pragma once

#include <chrono>
#include <map>
#include <string_view>

#include "base/memory.h"

namespace voxmill {

struct RunOptions;

enum class Activity : std::uint8_t {
  read,
  decode,
  scratch,
  steps,
  phase,
  rings,
  slices,
  measure,
  reduce,
  encode,
  write,
  sync
};
inline constexpr std::array<std::string_view, 12> activity_names{
    "read",   "decode",  "scratch", "steps",  "phase", "rings",
    "slices", "measure", "reduce",  "encode", "write", "sync"};

/// What steps have counted among their voxels, by names that are string literals.
using NamedCounts = std::map<std::string_view, Index>;

/// Where time went, and how many bytes each activity took in.
struct Tally {
  struct Entry {
    std::chrono::steady_clock::duration time{};
    Index bytes = 0;
  };
  std::array<Entry, activity_names.size()> entries{};
  Index decodes = 0;  ///< Grains that were decoded, or found to be absent.
  NamedCounts counters;

  Entry& operator[](Activity activity) { return entries[static_cast<std::size_t>(activity)]; }
  Index count_of(std::string_view name) const {
    return counters.contains(name) ? counters.at(name) : 0;
  }

  void add(const Tally& other) {
    for (std::size_t i = 0; i < entries.size(); ++i) {
      entries[i].time += other.entries[i].time;
      entries[i].bytes += other.entries[i].bytes;
    }
    decodes += other.decodes;
    for (const auto& [name, count] : other.counters) counters[name] += count;
  }
};

/// Adds its own lifetime to the time of an activity. Timers do not nest.
class Timer {
 public:
  Timer(Tally& tally, Activity activity, Index bytes) : entry_(tally[activity]) {
    entry_.bytes += bytes;
  }
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { entry_.time += std::chrono::steady_clock::now() - start_; }

 private:
  Tally::Entry& entry_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// What one thread owns during a run, and so uses without locks.
struct alignas(64) Worker {
  int id = 0;  ///< From 0 to the plan's thread count; 0 is the calling thread.
  Scratch scratch;
  Tally tally;
  /// While a run reads a computed source, these are the threads and the memory that it lends it.
  const RunOptions* lent = nullptr;
};

}  // namespace voxmill
