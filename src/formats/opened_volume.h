#pragma once

#include "formats/open.h"
#include "voxmill/volume.h"

namespace voxmill {

/// Makes the volume of an input that was opened by this name and with these options.
Volume volume_of(Opened input, const Path& path, const OpenOptions& options);

}  // namespace voxmill
