#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/box.h"

namespace voxmill {

/// The time of each kernel and of each kind of copy. Thread-safe.
class Timings {
 public:
  struct Entry {
    Index calls = 0;
    double seconds = 0;
    Index bytes = 0;  ///< Read and written.
  };

  /// While it lives, accelerators do this thread's work one piece at a time and book it to
  /// `timings`, which may be null.
  class Scope {
   public:
    explicit Scope(Timings* timings);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Timings* outer_;
  };

  /// That of the calling thread's innermost Scope, or null.
  static Timings* current();

  void add(std::string_view name, double seconds, Index bytes);
  std::map<std::string, Entry> entries() const;
  /// A table after an empty line, or nothing.
  std::string describe() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace voxmill
