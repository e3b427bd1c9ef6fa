#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/box.h"

namespace voxmill {

/// Adds up the time of each kernel and of each kind of copy. It is thread-safe.
class Timings {
 public:
  struct Entry {
    Index calls = 0;
    double seconds = 0;
    Index bytes = 0;  ///< The bytes that were read and written.
  };

  /// While it lives, accelerators do this thread's work one piece at a time and add the times to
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

  /// The timings of the calling thread's innermost Scope, or null.
  static Timings* current();

  void add(std::string_view name, double seconds, Index bytes);
  std::map<std::string, Entry> entries() const;
  /// Prints the entries as a table after an empty line. Without entries the text is empty.
  std::string describe() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace voxmill
