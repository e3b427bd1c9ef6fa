#pragma once

#include "formats/stored_image.h"
#include "volume/chain.h"
#include "voxmill/options.h"

namespace voxmill {

/// An input, in the order t, c, z, y, x and with the user's overrides.
struct Opened {
  Chain volume;
  StoredImage stored;
  /// The geometry of each of `stored.levels`, or of the volume alone. Nothing for a broken level.
  std::vector<std::optional<Info>> levels;
};

/// Recognises the format by content. Errors name the path.
Opened open_input(const Path& path, const OpenOptions& options, Purpose purpose = Purpose::volume);

/// The first image of an input that holds several, with the way to the others. Nothing for any
/// other input, nor for one that cannot be opened.
std::optional<StoredImage> open_several_images(const Path& path, const OpenOptions& options);

/// Where the file does not name its axes, the first is time. Throws if there is no time axis.
Opened open_time_lapse(const Path& path);

/// The second half of open_input, for voxels from elsewhere.
Opened interpret(StoredImage image, const OpenOptions& options);

}  // namespace voxmill
