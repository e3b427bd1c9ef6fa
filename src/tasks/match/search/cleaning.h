#pragma once

#include <mutex>

#include "base/fourier.h"
#include "tasks/match/boxes.h"
#include "tasks/match/patch.h"
#include "tasks/match/volume_reader.h"

namespace voxmill::matching {

/// Cleans the tomogram as it is read: removes beads, and convolves with a kernel of limited reach,
/// so that no voxel depends on the box that it is read with. It is thread-safe.
class Cleaning {
 public:
  struct Settings {
    double centre = 0;  ///< It replaces beads, and values that are not finite.
    /// A voxel further than this from the centre is a bead.
    double limit = std::numeric_limits<double>::infinity();
    /// The filter's gain at a frequency in cycles per voxel. It may be empty.
    std::function<double(double)> gain;
    Index radius = 0;          ///< The radius of the kernel, in voxels.
    bool keeps_holes = false;  ///< Whether values that are not finite stay so.
  };

  /// It works in blocks that take a small part of `budget`.
  Cleaning(Settings settings, const Shape& tomogram, Index budget);

  void read(const VolumeReader& stored, const View& out, Context& context) const;
  /// The memory that a read takes, beside that of reading the stored voxels.
  Index bytes() const;
  /// How far beyond its box a read looks, in voxels.
  Index reach() const;

 private:
  Box around(const Box& box, Index margin) const { return widened(box, margin, shape_); }
  void remove_beads(const View& voxels) const;
  std::shared_ptr<const Convolution<double>> convolution_for(const Shape& shape) const;
  void convolve(const View& voxels, const Box& block, const Shape& size, int threads) const;

  Settings settings_;
  Shape shape_;
  Index side_ = 160;
  Patch kernel_;  ///< Its first voxel is its centre.
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Convolution<double>> last_;
};

}  // namespace voxmill::matching
