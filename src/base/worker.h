#pragma once

#include <chrono>

#include "base/memory.h"

namespace voxmill {

enum class Activity : std::uint8_t { read, decode, steps, measure, reduce, encode, write, sync };
inline constexpr std::array<std::string_view, 8> activity_names{
    "read", "decode", "steps", "measure", "reduce", "encode", "write", "sync"};

/// What flat-field correction made of its pixels.
struct Findings {
  Index corrected = 0;
  Index not_finite = 0;
  Index not_positive = 0;
  Index hot = 0;

  void add(const Findings& other) {
    corrected += other.corrected;
    not_finite += other.not_finite;
    not_positive += other.not_positive;
    hot += other.hot;
  }
};

/// Where time went, and how many bytes each activity took in.
struct Tally {
  struct Entry {
    std::chrono::steady_clock::duration time{};
    Index bytes = 0;
  };
  std::array<Entry, activity_names.size()> entries{};
  Index decodes = 0;  ///< Grains that were decoded, or found to be absent.
  Findings findings;

  Entry& operator[](Activity activity) { return entries[static_cast<std::size_t>(activity)]; }

  void add(const Tally& other) {
    for (std::size_t i = 0; i < entries.size(); ++i) {
      entries[i].time += other.entries[i].time;
      entries[i].bytes += other.entries[i].bytes;
    }
    decodes += other.decodes;
    findings.add(other.findings);
  }
};

/// Books its own lifetime to an activity. Timers do not nest.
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
};

}  // namespace voxmill
