// Replaces hot pixels of floats by the median of their neighbourhood.

FUNCTION float least_of(float a, float b, float c) {
  return fmin(fmin(a, b), c);
}

FUNCTION float middle_of(float a, float b, float c) {
  return fmax(fmin(a, b), fmin(fmax(a, b), c));
}

FUNCTION float most_of(float a, float b, float c) {
  return fmax(fmax(a, b), c);
}

// `from` is placed as `to` is, and reaches from `first` to `last` round it.
KERNEL void remove_hot_pixels(Walk walk, ARRAY(from), ARRAY(to), Shape first, Shape last,
                              float threshold, ARRAY(sums)) {
  SHARED double shared[GROUP_SIZE];
  u32 replaced = 0;
  FOR_EACH_PIECE (p) {
    GLOBAL float* const in = ROW(float, from, p);
    GLOBAL float* const out = ROW(float, to, p);
    FOR_EACH_X (x, p) {
      const float centre = in[x];
      float least[3], middle[3], most[3];
      UNROLLED for (int k = 0; k < 3; ++k) {
        const i64 down = clamped(p.y + k - 1, first.y, last.y) - p.y;
        GLOBAL float* const row = &BEYOND(float, in, down* from.step.y);
        float v[3];
        UNROLLED for (int i = 0; i < 3; ++i) {
          v[i] = row[clamped(x + i - 1, first.x, last.x)];
          if (isnan(v[i])) v[i] = centre;
        }
        least[k] = least_of(v[0], v[1], v[2]);
        middle[k] = middle_of(v[0], v[1], v[2]);
        most[k] = most_of(v[0], v[1], v[2]);
      }
      const float median = middle_of(most_of(least[0], least[1], least[2]),
                                     middle_of(middle[0], middle[1], middle[2]),
                                     least_of(most[0], most[1], most[2]));
      const bool hot = centre >= median + threshold;
      replaced += hot;
      out[x] = hot ? median : centre;
    }
  }
  report(shared, START(double, sums), replaced, 0);
}
