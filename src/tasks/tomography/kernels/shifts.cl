// Compares a tile of floats with a shifted image, and shifts an image.

// Each shift has a group, and each column an item.
KERNEL void correlate_shifts(ARRAY(tile), ARRAY(image), Shape size, i64 span, ARRAY(sums)) {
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
KERNEL void warp_frame(Walk walk, ARRAY(from), ARRAY(to), Shape first, Shape last, Shape begin,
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
