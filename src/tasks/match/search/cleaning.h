#pragma once

#include <mutex>

#include "base/fourier.h"
#include "tasks/match/boxes.h"
#include "tasks/match/patch.h"
#include "tasks/match/volume_reader.h"

namespace voxmill::matching {

/// What is done to the tomogram as it is read: beads go, and a kernel of limited reach is convolved
/// with it. So no voxel depends on the box that it is read with. Thread-safe.
class Cleaning {
 public:
  struct Settings {
    double centre = 0;  ///< Takes the place of beads, and of what is not finite.
    double limit = std::numeric_limits<double>::infinity();  ///< From there on, a voxel is a bead.
    std::function<double(double)> gain;                      ///< By cycles per voxel. May be empty.
    Index radius = 0;                                        ///< Of the kernel.
    bool keeps_holes = false;  ///< Whether what was not finite stays so.
  };

  /// Its blocks are small beside `budget`.
  Cleaning(Settings settings, const Shape& tomogram, Index budget);

  void read(const VolumeReader& stored, const View& out, Context& context) const;
  Index bytes() const;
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
