// Subtracts the dark from any voxels, and divides them by the flat; see FrameCorrection.

typedef struct {
  float above_dark, flat;
} Fraction;

FUNCTION Fraction fraction_of(Bits bits, float dark, float flat) {
  const Fraction fraction = {(float)number(bits) - dark, flat};
  return fraction;
}

// A row of `weights` is a FrameWeights. With one dark, the second is not read.
KERNEL void flat_field(Walk walk, ARRAY(from), ARRAY(to), ARRAY(dark0), ARRAY(dark1), ARRAY(flat0),
                       ARRAY(flat1), ARRAY(weights), i64 two_darks, i64 replaces, float replacement,
                       ARRAY(sums)) {
  SHARED double shared[GROUP_SIZE];
  u32 not_finite = 0;
  u32 not_positive = 0;
  FOR_EACH_PIECE (p) {
    GLOBAL Bits* const in = ROW(Bits, from, p);
    GLOBAL float* const out = ROW(float, to, p);
    GLOBAL float* const d0 = ROW(float, dark0, p);
    GLOBAL float* const d1 = ROW(float, dark1, p);
    GLOBAL float* const f0 = ROW(float, flat0, p);
    GLOBAL float* const f1 = ROW(float, flat1, p);
    const float to_d1 = ROW(float, weights, p)[0];
    const float of_f0 = ROW(float, weights, p)[1];
    const float of_f1 = ROW(float, weights, p)[2];
    STREAM(p, Fraction,
           fraction_of(in[x], two_darks ? d0[x] + to_d1 * (d1[x] - d0[x]) : d0[x],
                       of_f0 * f0[x] + of_f1 * f1[x]),
           {
             const float q = divide(value.above_dark, value.flat);
             const bool odd = !isfinite(q);
             not_finite += odd;
             not_positive += !odd && q <= 0;
             out[x] = odd && replaces ? replacement : q;
           })
  }
  report(shared, START(double, sums), not_finite, not_positive);
}
