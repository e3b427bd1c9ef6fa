// What is done to corrected frames, which are floats.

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
KERNEL void remove_hot_pixels(Walk walk, ARRAY(from), ARRAY(to), Five first, Five last,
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

// A group for each shift, and an item for each column.
KERNEL void correlate_shifts(ARRAY(tile), ARRAY(image), Five size, i64 span, ARRAY(sums)) {
  SHARED double shared[GROUP_SIZE];
  GLOBAL float* const a = START(float, tile);
  GLOBAL float* const b =
      &BEYOND(float, START(float, image), GROUP / span * image.step.y) + GROUP % span;
  double sum = 0;
  for (i64 x = ITEM; x < size.x; x += GROUP_SIZE) {
    float column = 0;
    for (i64 y = 0; y < size.y; ++y)
      column += BEYOND(float, a + x, y * tile.step.y) * BEYOND(float, b + x, y * image.step.y);
    sum += column;
  }
  sum = group_sum(shared, sum);
  if (ITEM == 0) START(double, sums)[GROUP] = sum;
}

typedef struct {
  i64 count;
  double first, step;
} Spacing;

typedef struct {
  i64 first, second;
  float weight;
} Between;

FUNCTION Between centres_round(Spacing spacing, i64 position) {
  const double at = ((double)position - spacing.first) / spacing.step;
  Between b;
  b.first = clamped((i64)at, 0, spacing.count > 2 ? spacing.count - 2 : 0);
  b.second = lesser(b.first + 1, spacing.count - 1);
  b.weight = (float)(at - (double)b.first);
  return b;
}

FUNCTION Between pixels_round(i64 position, float shift, i64 bias, i64 first, i64 last) {
  const i64 whole = (i64)(shift + (float)bias) - bias;
  const Between b = {clamped(position + whole, first, last),
                     clamped(position + whole + 1, first, last), shift - (float)whole};
  return b;
}

FUNCTION float blend(float a, float b, float weight) {
  return a + weight * (b - a);
}

FUNCTION float shift_at(GLOBAL float* shifts, i64 count, Between rows, Between columns) {
  GLOBAL float* const upper = shifts + 2 * rows.first * count;
  GLOBAL float* const lower = shifts + 2 * rows.second * count;
  return blend(blend(upper[2 * columns.first], lower[2 * columns.first], rows.weight),
               blend(upper[2 * columns.second], lower[2 * columns.second], rows.weight),
               columns.weight);
}

// `from` holds the pixels from `first` to `last` of a frame, and `to` those from `begin` on.
KERNEL void warp_frame(Walk walk, ARRAY(from), ARRAY(to), Five first, Five last, Five begin,
                       ARRAY(shifts), Spacing rows, Spacing columns, i64 bias) {
  FOR_EACH_PIECE (p) {
    GLOBAL float* const out = ROW(float, to, p);
    const Between down = centres_round(rows, begin.y + p.y);
    FOR_EACH_X (x, p) {
      const Between across = centres_round(columns, begin.x + x);
      const float dy = shift_at(START(float, shifts), columns.count, down, across);
      const float dx = shift_at(START(float, shifts) + 1, columns.count, down, across);
      const Between ys = pixels_round(begin.y + p.y, dy, bias, first.y, last.y);
      const Between xs = pixels_round(begin.x + x, dx, bias, first.x, last.x);
      GLOBAL float* const upper =
          &BEYOND(float, START(float, from), (ys.first - first.y) * from.step.y);
      GLOBAL float* const lower =
          &BEYOND(float, START(float, from), (ys.second - first.y) * from.step.y);
      out[x] =
          blend(blend(upper[xs.first - first.x], upper[xs.second - first.x], xs.weight),
                blend(lower[xs.first - first.x], lower[xs.second - first.x], xs.weight), ys.weight);
    }
  }
}
