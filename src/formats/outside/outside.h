#pragma once

#include "formats/format.h"

namespace voxmill {

/// Whether a file that no format recognises is worth offering to the outside readers. They go by
/// its ending, and one that belongs to a format of the engine's own means a damaged file.
bool may_be_foreign(const Path& file);

/// Whether the outside readers may do better with a file than the engine, which has thrown `error`.
bool is_left_to_outside(const Error& error, const Path& file);

/// Opens a file with the outside readers. If none takes it, this throws the engine's `refusal`,
/// with the way out added.
StoredImage open_outside(const OpenRequest& request, std::string_view format, const Error& refusal);

}  // namespace voxmill
