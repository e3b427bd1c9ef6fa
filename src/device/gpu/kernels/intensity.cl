// Normalisation and flat-field correction, from any voxels to floats.

typedef struct {
  double scale, exact_low, exact_width;  // For voxels or limits that floats cannot hold.
  float low, low_rest, width;
  float gamma, ceiling, first, last, span;
  i32 in_floats, has_gamma;
} Curve;

FUNCTION float power_of(float u, float gamma) {
  float y = log2_of(u) * gamma;
  y = y < -127 ? -127 : y > 128 ? 128 : y;
  const float shifted = y + (12582912.0F + 127);
  const float fraction = y - (shifted - (12582912.0F + 127));
  float sum = 1.5403530e-4F;
  sum = sum * fraction + 1.3333558e-3F;
  sum = sum * fraction + 9.6181291e-3F;
  sum = sum * fraction + 5.5504109e-2F;
  sum = sum * fraction + 2.4022651e-1F;
  sum = sum * fraction + 6.9314718e-1F;
  sum = sum * fraction + 1;
  return is_positive_normal(u) ? sum * float_of_bits(bits_of_float(shifted) << 23) : u;
}

// Comparisons are ordered so that NaN passes through.
FUNCTION float bend(float u, Curve curve, bool has_gamma) {
  u = u <= 0 ? 0 : u;
  if (has_gamma) u = power_of(u, curve.gamma);
  u = u > curve.ceiling ? curve.ceiling : u;
  return u == 1 ? curve.last : curve.first + u * curve.span;
}

FUNCTION float float_ramp(Bits bits, Curve curve) {
  return divide((float)number(bits) - curve.low - curve.low_rest, curve.width);
}

FUNCTION float double_ramp(Bits bits, Curve curve) {
  const double x = (double)number(bits);
  if (curve.exact_width > 0)
    return (float)((curve.scale * x - curve.exact_low) / curve.exact_width);
  return isnan(x) ? (float)x : 0;
}

KERNEL void normalize_voxels(Walk walk, ARRAY(from), ARRAY(to), Curve curve) {
  FOR_EACH_PIECE (p) {
    GLOBAL Bits* const in = ROW(Bits, from, p);
    GLOBAL float* const out = ROW(float, to, p);
    if (!FITS_FLOAT || !curve.in_floats) {
      FOR_EACH_X (x, p) out[x] = bend(double_ramp(in[x], curve), curve, curve.has_gamma);
    } else if (curve.has_gamma) {
      STREAM(p, Bits, in[x], out[x] = bend(float_ramp(value, curve), curve, true))
    } else {
      STREAM(p, Bits, in[x], out[x] = bend(float_ramp(value, curve), curve, false))
    }
  }
}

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
