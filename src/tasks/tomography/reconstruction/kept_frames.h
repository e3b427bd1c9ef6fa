#pragma once

#include "volume/chain.h"

namespace voxmill::tomography {

/// Keeps the first three frames that are read of a scan. Those are the ones that its flats are
/// checked by, and the search for the centre then does not decode them again.
class KeptFrames {
 public:
  /// The frames are kept only if they take at most `most_bytes`.
  explicit KeptFrames(Index most_bytes);
  KeptFrames(const KeptFrames&) = delete;
  KeptFrames& operator=(const KeptFrames&) = delete;
  /// The chains that remain then read as if no frame had been kept.
  ~KeptFrames();

  /// The same projections, read through this. All calls must give the same frames of one scan.
  Chain through(const Chain& projections) const;
  /// Undoes `through`, for a chain that has had steps added since.
  static Chain without(const Chain& projections);

 private:
  struct Grains;
  class KeepingSource;

  Index most_bytes_;
  std::shared_ptr<Grains> grains_;
};

}  // namespace voxmill::tomography
