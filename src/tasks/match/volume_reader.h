#pragma once

#include "engine/window.h"

namespace voxmill::matching {

class Cleaning;

/// A plane or a volume that a search reads, a box at a time.
class VolumeReader {
 public:
  /// `role` is what errors call it. Throws unless it has y and x, and one time point and channel.
  VolumeReader(Chain volume, std::string file, std::string_view role);

  const Info& info() const { return volume_.info(); }
  const Chain& volume() const { return volume_; }
  const Shape& shape() const { return info().shape; }
  const std::string& file() const { return file_; }

  /// In angstroms; nothing if it has none with a unit. Throws unless the voxels are cubes.
  std::optional<double> voxel_size() const;

  /// Casts to the dtype of `out`, whose box says what to read.
  void read(const View& out, Context& context) const;
  /// Likewise, for float64. The box may reach beyond the edges, but not farther than it does
  /// within.
  void read_mirrored(const View& out, Context& context) const;
  /// A budget within which any box can be read.
  Index reading_bytes(const Context& context) const;

  /// As the reads are to give it; null for the stored voxels, which `volume` always has.
  VolumeReader cleaned(std::shared_ptr<const Cleaning> cleaning) const;
  /// How far beyond a box a read looks.
  Index reach() const;

 private:
  std::shared_ptr<const Cleaning> cleaning_;
  Chain volume_;
  std::string file_;
  std::string role_;
};

/// Without repeating the edge voxel.
Index mirrored(Index at, Index length);

}  // namespace voxmill::matching
