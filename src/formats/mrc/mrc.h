#pragma once

#include "formats/format.h"

namespace voxmill {

/// MRC, gzipped or not, and DeltaVision's variant of it. MRC2014 is written.
extern const Format mrc_format;

/// Returns the smallest type of MRC that holds every value of `dtype`, if there is one.
std::optional<DType> mrc_dtype_for(DType dtype);

/// Makes a sink, and tells in `notes` what MRC cannot keep. With `images`, the planes are marked as
/// separate images and not as a volume.
SinkPtr make_mrc_sink(const Path& path, const Info& info, bool images, std::vector<Remark>& notes);

}  // namespace voxmill
