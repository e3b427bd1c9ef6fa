#pragma once

#include <optional>

#include "codec/compressors.h"

// Two kinds of Blosc frame that are coded here, because the library makes a zstd context for each
// block. Each function declines any other kind.

namespace voxmill {

/// zstd over shuffled bits, as tracking datasets have it. The header has been validated.
bool decode_shuffled_bits(ConstBytes in, Bytes out);

/// zstd over shuffled bytes, with a stream for each byte of the elements. One that is noise, as the
/// low bytes of floats are, is stored without compressing it in vain. Returns the frame's size.
std::optional<Index> encode_split_bytes(ConstBytes in, Bytes out, const BloscOptions& options);

}  // namespace voxmill
