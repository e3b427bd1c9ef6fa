#pragma once

#include "formats/format.h"
#include "formats/mrc/header.h"

// DeltaVision's variant of MRC has sections that run over wavelengths, times, stage positions and
// z, and its lengths are in micrometers.

namespace voxmill {

/// `bytes` are the header as it is stored.
bool is_deltavision(std::string_view bytes, bool big_endian);

DType deltavision_dtype(std::int32_t mode);

/// Arranges the sections of a file, which lie along z in `sections`. Each stage position is an
/// image, unless the user names the axes of a file that has its positions among its times.
StoredImage open_deltavision(const OpenRequest& request, const MrcHeader& header,
                             std::string_view bytes, bool big_endian, SourcePtr sections);

}  // namespace voxmill
