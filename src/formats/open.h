#pragma once

#include "formats/stored_image.h"
#include "volume/chain.h"
#include "voxmill/volume.h"

namespace voxmill {

/// An open input, with its axes in the order t, c, z, y, x and the user's options applied.
struct Opened {
  Chain volume;
  StoredImage stored;
  /// The geometry of each of `stored.levels`, or of the volume alone. A broken level has none.
  std::vector<std::optional<Info>> levels;
};

/// Opens an input in whichever format of the table recognises it. Errors name the path.
Opened open_input(const Path& path, const OpenOptions& options, Purpose purpose = Purpose::volume);

/// Returns the first image of an input that holds several, with the function that opens the others.
/// It returns nothing for any other input, and for one that cannot be opened.
std::optional<StoredImage> open_several_images(const Path& path, const OpenOptions& options);

/// Opens a movie. If the file does not name its axes, the first is time. Throws if there is no time
/// axis.
Opened open_time_lapse(const Path& path);

/// Applies the user's options to an image and orders its axes, as open_input does after opening it.
Opened interpret(StoredImage image, const OpenOptions& options);

/// Makes the volume of an input that was opened by this name and with these options.
Volume volume_of(Opened input, const Path& path, const OpenOptions& options);

}  // namespace voxmill
