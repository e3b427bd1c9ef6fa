// Takes -ln(clip(x, 1e-6, 10)) of floats.

FUNCTION float minus_log_of(float q) {
  const float log2_q = log2_of(q > 10 ? 10 : q > 1e-6F ? q : 1e-6F);
  return isnan(q) ? q : 0 - log2_q * 0.6931471806F;
}

KERNEL void minus_log(Walk walk, ARRAY(from), ARRAY(to)) {
  FOR_EACH_PIECE (p) {
    GLOBAL float* const in = ROW(float, from, p);
    GLOBAL float* const out = ROW(float, to, p);
    STREAM(p, float, in[x], out[x] = minus_log_of(value))
  }
}
