#pragma once

#include "codec/codec.h"

namespace voxmill {

// These codecs rearrange or recode elements. They take and give the machine's byte order.

CodecPtr make_byte_swap(DType dtype);
/// Stores an array of `shape` with its axes in `order`.
CodecPtr make_transpose(DType dtype, const Shape& shape, const Order& order);
/// Groups the first bytes of all elements, then the second bytes, and so on.
CodecPtr make_shuffle(Index element_size);
/// Stores the difference between each element and the one before it, as type `stored`.
CodecPtr make_delta(DType dtype, DType stored);
/// Stores round((x - offset) * scale) as type `stored`.
CodecPtr make_scale_offset(DType dtype, DType stored, double scale, double offset);
/// Stores elements as type `stored`, first rounding to a multiple of `step` unless that is 0.
CodecPtr make_quantize(DType dtype, DType stored, double step);
/// Rounds floats to `keep_bits` bits of mantissa.
CodecPtr make_bit_round(DType dtype, Index keep_bits);
/// Stores booleans as bits, after one byte that counts the padding bits.
CodecPtr make_pack_bits();

}  // namespace voxmill
