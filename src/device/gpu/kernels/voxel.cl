// Defines the voxel type that a program is compiled for: KIND is NumPy's letter, and SIZE its
// bytes.
//
// Bits is how it is stored, Number what it stands for, and Key an integer that sorts as it does.
// Real is float where that holds every value. See base/dtype.h, half.h and sort_key.h.

#if SIZE == 1
typedef u8 Bits;
typedef i8 Signed;
#elif SIZE == 2
typedef u16 Bits;
typedef i16 Signed;
#elif SIZE == 4
typedef u32 Bits;
typedef i32 Signed;
#else
typedef u64 Bits;
typedef i64 Signed;
#endif

#if SIZE == 8
typedef u64 Key;
#else
typedef u32 Key;
#endif

#define FITS_FLOAT ((SIZE <= 2 && KIND != 'b') || (SIZE == 4 && KIND == 'f'))
#if FITS_FLOAT
typedef float Real;
#else
typedef double Real;
#endif

#if KIND == 'f'
typedef Real Number;
#elif KIND == 'i'
typedef Signed Number;
#else
typedef Bits Number;
#endif

#define TOP_BIT ((Bits)((Key)1 << (8 * SIZE - 1)))
#define LAST_KEY ((Key)(Bits) - 1)

FUNCTION float float_of_half(u32 bits) {
  const u32 rest = bits & 0x7FFFU;
  const u32 tiny = bits_of_float((float)rest * 5.9604644775390625e-8F);
  const u32 large = rest >= 0x7C00U ? (rest << 13) | 0x7F800000U : (rest << 13) + (112U << 23);
  return float_of_bits(((bits & 0x8000U) << 16) | (rest < 0x400U ? tiny : large));
}

FUNCTION u16 half_of_float(float value) {
  const u32 bits = bits_of_float(value);
  const u32 rest = bits & 0x7FFFFFFFU;
  const u32 normal = (rest - (112U << 23) + 0xFFFU + ((rest >> 13) & 1U)) >> 13;
  const u32 tiny = bits_of_float(float_of_bits(rest) + 0.5F) - 0x3F000000U;
  const u32 large = rest < (143U << 23) ? normal : rest > 0x7F800000U ? 0x7E00U : 0x7C00U;
  return (u16)(((bits >> 16) & 0x8000U) | (rest < (113U << 23) ? tiny : large));
}

FUNCTION u16 half_of_double(double value) {
  const float nearest = (float)value;
  u32 bits = bits_of_float(nearest);
  if (fabs((double)nearest) > fabs(value)) --bits;
  if ((double)nearest != value) bits |= 1U;
  return half_of_float(float_of_bits(bits));
}

FUNCTION Number number(Bits bits) {
#if KIND == 'f' && SIZE == 2
  return float_of_half(bits);
#elif KIND == 'f' && SIZE == 4
  return float_of_bits(bits);
#elif KIND == 'f'
  return double_of_bits(bits);
#elif KIND == 'b'
  return bits != 0;
#else
  return (Number)bits;
#endif
}

FUNCTION bool is_finite(Number value) {
#if KIND == 'f'
  return isfinite(value);
#else
  return true;
#endif
}

FUNCTION Key to_key(Bits bits) {
#if KIND == 'f'
  if (isnan(number(bits))) return LAST_KEY;
  return (Bits)((bits & TOP_BIT) != 0 ? ~bits : bits | TOP_BIT);
#elif KIND == 'i'
  return (Bits)(bits ^ TOP_BIT);
#else
  return number(bits);
#endif
}

FUNCTION Bits from_key(Key key) {
#if KIND == 'f'
  return (Bits)((key & TOP_BIT) != 0 ? key ^ TOP_BIT : ~key);
#elif KIND == 'i'
  return (Bits)(key ^ TOP_BIT);
#else
  return (Bits)key;
#endif
}

// Takes the logarithm with the CPU's arithmetic, step for step. A driver's own would differ from
// it.
FUNCTION float log2_of(float u) {
  const i32 e = ((i32)bits_of_float(u) - 0x3F3504F3) >> 23;
  const float m = float_of_bits(bits_of_float(u) - ((u32)e << 23));
  const float s = divide(m - 1, m + 1);
  const float q = s * s;
  const float two_over_ln2 = 2.8853900818F;
  float sum = divide(two_over_ln2, 9.0F);
  sum = sum * q + divide(two_over_ln2, 7.0F);
  sum = sum * q + divide(two_over_ln2, 5.0F);
  sum = sum * q + divide(two_over_ln2, 3.0F);
  return (float)e + s * (sum * q + two_over_ln2);
}
