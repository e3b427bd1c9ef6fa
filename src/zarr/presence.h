#pragma once

#include <atomic>

#include "zarr/array.h"

namespace voxmill::zarr {

/// Checks that an array is still there, as only then an absent chunk stands for the fill value. It
/// throws once the array has been moved, unmounted or replaced by one whose chunks have other
/// names. It is thread-safe, and takes no lock.
class Presence {
 public:
  /// The array must outlive this.
  explicit Presence(const Array& array);

  /// Call this when a chunk's file is absent. In a folder it checks at once. Over a network a check
  /// costs a request, so it is put off until `confirm`. The caller adds the file's name to an
  /// error.
  void meet_absent_file() const;
  /// Makes one check in place of all that were put off.
  void confirm() const;

 private:
  std::size_t metadata_version() const;
  void require_alike() const;

  const Array& array_;
  std::string metadata_key_;
  /// A hash of the metadata's version, from when the array was last found unchanged.
  mutable std::atomic<std::size_t> version_ = 0;
  mutable std::atomic<Index> met_ = 0;
  mutable std::atomic<Index> confirmed_ = 0;
};

}  // namespace voxmill::zarr
