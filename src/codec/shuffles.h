#pragma once

#include "base/view.h"

namespace voxmill {

/// The inverse of unshuffle_bytes, into streams `pitch` apart, for a multiple of 16 elements of 2,
/// 4 or 8 bytes.
void shuffle_bytes(ConstBytes in, Bytes out, Index element_size, Index pitch);

/// `in` is the first bytes of all elements, then the second bytes, and so on. Both are whole
/// elements.
void unshuffle_bytes(ConstBytes in, Bytes out, Index element_size);

/// `in` is a row for each bit of an element, the lowest first; bit k of a row's byte j belongs to
/// element 8 j + k. Both are a multiple of 8 elements.
void unshuffle_bits(ConstBytes in, Bytes out, Index element_size);

}  // namespace voxmill
