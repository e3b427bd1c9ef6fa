#pragma once

#include "formats/stored_image.h"
#include "volume/sink.h"

namespace voxmill {

/// Whether a file, gzipped or not, begins with what could be an MRC header.
bool looks_like_mrc(const Path& path);

/// DeltaVision's files too. Unless the user has `named_axes`, a stack of images lies along t.
StoredImage open_mrc(const Path& path, bool named_axes);

/// The least type that MRC has and that holds every value of `dtype`, if there is one.
std::optional<DType> mrc_dtype_for(DType dtype);

/// Adds to `notes` what the format cannot keep. With `images`, planes are marked as such and not as
/// a volume.
SinkPtr make_mrc_sink(const Path& path, const Info& info, bool images, std::vector<Remark>& notes);

}  // namespace voxmill
