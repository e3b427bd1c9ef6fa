#pragma once

#include "volume/chain.h"

namespace voxmill::tomography {

/// When a frame or a run was taken, and in how much light.
struct Moment {
  Index position = 0;
  std::optional<double> current;
  std::optional<double> exposure;
  /// Above 0, pairs flats from another scan with that scan's darks, which serve nothing else.
  int other_scan = 0;
};

/// Flats or darks that are still to be read.
struct Run {
  Chain frames;  ///< Along z.
  Moment moment;
  std::string name;  ///< For messages.
  /// Of each frame in its input; empty for 0, 1, ...
  std::vector<Index> numbers;
  std::vector<double> currents;  ///< Of each frame, or empty.
  bool can_skip = false;         ///< Whether --skip-frames counts as `numbers` do.
  std::optional<Chain> whole;    ///< The frames before they were cropped, if they were.
};

/// Of the values that are not NaN; NaN if there are none.
double median_of_known(std::vector<double> values);

/// Whether two exposure times are both known, and further apart than a clock's readings jitter.
bool exposures_differ(const std::optional<double>& a, const std::optional<double>& b);

/// "frame 3", "frames 3-5, 9". The numbers rise.
std::string name_frames(const std::vector<Index>& numbers);
/// "--skip-frames 3:6", from the first to the last.
std::string skip_flag(const std::vector<Index>& numbers);

/// Between which two runs a frame lies, and how far from the first. Both are the same one unless
/// the weight is other than 0.
struct Blend {
  std::array<std::size_t, 2> entry{};
  double weight = 0;
};

/// `runs` are in the order of their positions.
Blend blend_at(const std::vector<Moment>& runs, Index position, bool linear);

/// Blends the darks that have the exposure time of `frame`. If none has, and they have several,
/// the dark is taken to grow evenly with the time. `darks` are in the order of their positions.
Blend blend_darks(const std::vector<Moment>& darks, const Moment& frame, bool linear);

}  // namespace voxmill::tomography
