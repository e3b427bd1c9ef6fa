#pragma once

#include "volume/chain.h"
#include "voxmill/error.h"

namespace voxmill::tomography {

/// When a frame or a run was taken, and in how much light.
struct Moment {
  Index position = 0;
  std::optional<double> current;
  std::optional<double> exposure;
  /// A number above 0 pairs flats from another scan with that scan's darks, which serve nothing
  /// else.
  int other_scan = 0;
  double factor = 1;  ///< The user's factor for the light of flats.
};

/// Flats or darks that are still to be read.
struct Run {
  Chain frames;  ///< They are stacked along z.
  Moment moment;
  std::string name;  ///< The name of their input, for messages.
  /// The number of each frame in its input. It is empty for 0, 1, ...
  std::vector<Index> numbers;
  std::vector<double> currents;  ///< The ring current of each frame, if it is known.
  bool can_skip = false;         ///< Whether the option `skip_frames` counts as `numbers` do.
  bool is_number = false;        ///< Whether the user gave a number, which `name` is, and no input.
  std::optional<Chain> whole;    ///< The frames before they were cropped, if they were.
};

/// The median of the values that are not NaN, or NaN if there are none.
double median_of_known(std::vector<double> values);

/// Whether two exposure times are both known, and further apart than a clock's readings jitter.
bool exposures_differ(const std::optional<double>& a, const std::optional<double>& b);

/// Words rising numbers of frames, as "frame 3" or "frames 3-5, 9".
std::string name_frames(const std::vector<Index>& numbers);

/// Throws an Error with the code, the text and the option of a refusal that was worded earlier.
[[noreturn]] void throw_refusal(ErrorKind kind, const Remark& refusal);

/// Between which two runs a frame lies, and how far from the first. Both are the same one unless
/// the weight is other than 0.
struct Blend {
  std::array<std::size_t, 2> entry{};
  double weight = 0;
};

/// Blends the runs on either side of `position`. They must be in the order of their positions.
Blend blend_at(const std::vector<Moment>& runs, Index position, bool linear);

/// Blends the darks that have the exposure time of `frame`. If none has, and they have several,
/// the dark is taken to grow evenly with the time. `darks` are in the order of their positions.
Blend blend_darks(const std::vector<Moment>& darks, const Moment& frame, bool linear);

}  // namespace voxmill::tomography
