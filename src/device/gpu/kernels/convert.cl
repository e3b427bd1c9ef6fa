// Casts by the rules of cast_voxel. The target's type is an argument, so that a source type needs
// one program and not twelve.

#if KIND == 'f'
#define SATURATING(T, low, high)                                      \
  FUNCTION T to_##T(Number value) {                                   \
    const Number whole = rint(value);                                 \
    if (whole >= (Number)(high)) return high;                         \
    return whole > (Number)(low) ? (T)whole : isnan(value) ? 0 : low; \
  }
#else
#define SATURATING(T, low, high)                                                        \
  FUNCTION T to_##T(Number value) {                                                     \
    if (KIND == 'i' && (i64)value < 0) return (i64)value < (i64)(low) ? low : (T)value; \
    return (u64)value > (u64)(high) ? high : (T)value;                                  \
  }
#endif

#define MOST_I64 ((i64)(~(u64)0 >> 1))
SATURATING(u8, 0, 255)
SATURATING(i8, -128, 127)
SATURATING(u16, 0, 65535)
SATURATING(i16, -32768, 32767)
SATURATING(u32, 0, 4294967295U)
SATURATING(i32, -2147483647 - 1, 2147483647)
SATURATING(u64, 0, ~(u64)0)
SATURATING(i64, -MOST_I64 - 1, MOST_I64)

FUNCTION u8 to_bool(Number value) {
  return value < 0 || value > 0;
}

FUNCTION u16 to_half(Number value) {
  return SIZE == 8 ? half_of_double((double)value) : half_of_float((float)value);
}

// Each target type has its own loop, so that the registers of one are free for the next.
#define TARGET(kind, T, cast)                              \
  if (to_kind == kind && to_size == sizeof(T)) {           \
    FOR_EACH_PIECE (p) {                                   \
      GLOBAL Bits* const in = ROW(Bits, from, p);          \
      GLOBAL T* const out = ROW(T, to, p);                 \
      STREAM(p, Bits, in[x], out[x] = cast(number(value))) \
    }                                                      \
    return;                                                \
  }

KERNEL void convert(Walk walk, ARRAY(from), ARRAY(to), i64 to_kind, i64 to_size) {
  TARGET('f', float, (float))
  TARGET('f', double, (double))
  TARGET('f', u16, to_half)
  TARGET('b', u8, to_bool)
  TARGET('u', u8, to_u8)
  TARGET('i', i8, to_i8)
  TARGET('u', u16, to_u16)
  TARGET('i', i16, to_i16)
  TARGET('u', u32, to_u32)
  TARGET('i', i32, to_i32)
  TARGET('u', u64, to_u64)
  TARGET('i', i64, to_i64)
}
