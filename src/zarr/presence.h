#pragma once

#include <atomic>

#include "zarr/array.h"

namespace voxmill::zarr {

/// An absent chunk stands for the fill value only while its array is still there. This throws once
/// the array has been moved, unmounted or replaced by one whose chunks have other names. It is
/// thread-safe, and takes no lock.
class Presence {
 public:
  /// The array must outlive this.
  explicit Presence(const Array& array);

  /// In a folder this checks at once. Over a network a check costs a request, so it is put off.
  /// The caller names the file in an error.
  void meet_absent_file() const;
  /// Makes the checks that were put off, as one.
  void confirm() const;

 private:
  std::size_t metadata_version() const;
  void require_alike() const;

  const Array& array_;
  std::string metadata_key_;
  mutable std::atomic<std::size_t> version_ = 0;  ///< Of the metadata, when it was last alike.
  mutable std::atomic<Index> met_ = 0;
  mutable std::atomic<Index> confirmed_ = 0;
};

}  // namespace voxmill::zarr
