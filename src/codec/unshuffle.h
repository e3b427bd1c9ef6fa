#pragma once

#include "base/view.h"

namespace voxmill {

/// `in` holds the first bytes of all elements, then the second bytes, and so on. Both buffers hold
/// whole elements.
void unshuffle_bytes(ConstBytes in, Bytes out, Index element_size);

/// `in` holds a row for each bit of an element, the lowest first; bit k of a row's byte j belongs
/// to element 8 j + k. Both buffers hold a multiple of 8 elements.
void unshuffle_bits(ConstBytes in, Bytes out, Index element_size);

}  // namespace voxmill
