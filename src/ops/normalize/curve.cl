// Normalises any voxels to floats; see Normalization.

typedef struct {
  double scale, exact_low, exact_width;  // These serve where floats are too coarse.
  float low, low_rest, width;
  float gamma, ceiling, first, last, span;
  i32 in_floats, has_gamma;
} Curve;

FUNCTION bool is_positive_normal(float u) {
  return bits_of_float(u) - 1U < 0x7F7FFFFFU;
}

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
FUNCTION float apply_curve(float u, Curve curve, bool has_gamma) {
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
      FOR_EACH_X (x, p) out[x] = apply_curve(double_ramp(in[x], curve), curve, curve.has_gamma);
    } else if (curve.has_gamma) {
      STREAM(p, Bits, in[x], out[x] = apply_curve(float_ramp(value, curve), curve, true))
    } else {
      STREAM(p, Bits, in[x], out[x] = apply_curve(float_ramp(value, curve), curve, false))
    }
  }
}
