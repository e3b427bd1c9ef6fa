// Makes kernels of a batch of rotated templates, which lie along c; see Probe. All are doubles.

// Each pose has a group. Its `values` become mt, its `weights` m, and its `squares` mtt.
KERNEL void standardise(ARRAY(values), ARRAY(weights), ARRAY(squares), i64 count) {
  SHARED double shared[GROUP_SIZE];
  GLOBAL double* const t = START(double, values) + GROUP * count;
  GLOBAL double* const m = START(double, weights) + GROUP * count;
  double sum = 0;
  for (i64 i = ITEM; i < count; i += GROUP_SIZE) sum += m[i];
  sum = group_sum(shared, sum);
  const double share = sum > 0 ? 1 / sum : 0;
  double mean = 0;
  for (i64 i = ITEM; i < count; i += GROUP_SIZE) {
    m[i] *= share;
    mean += m[i] * t[i];
  }
  mean = group_sum(shared, mean);
  double variance = 0;
  for (i64 i = ITEM; i < count; i += GROUP_SIZE) variance += m[i] * (t[i] - mean) * (t[i] - mean);
  const double deviation = sqrt(group_sum(shared, variance));
  const double scale = deviation > 1e-12 ? 1 / deviation : 0;
  for (i64 i = ITEM; i < count; i += GROUP_SIZE) {
    const double standard = (t[i] - mean) * scale;
    t[i] = m[i] * standard;
    START(double, squares)[GROUP * count + i] = t[i] * standard;
  }
}

FUNCTION double value_at(ARRAY(from), Shape size, i64 c, i64 z, i64 y, i64 x) {
  if (z < 0 || z >= size.z || y < 0 || y >= size.y || x < 0 || x >= size.x) return 0;
  return BEYOND(double, START(double, from) + x,
                c * from.step.c + z * from.step.z + y * from.step.y);
}

// Takes the Laplacian, with 0 outside `from`, which has `size`. `to` may be larger by as much on
// either side.
KERNEL void laplacian(Walk walk, ARRAY(from), Shape size, ARRAY(to)) {
  FOR_EACH_PIECE (p)
    FOR_EACH_X (i, p) {
      const i64 z = p.z - (walk.size.z - size.z) / 2;
      const i64 y = p.y - (walk.size.y - size.y) / 2;
      const i64 x = i - (walk.size.x - size.x) / 2;
      double sum = (size.z == 1 ? -4 : -6) * value_at(from_data, from, size, p.c, z, y, x);
      for (int side = -1; side <= 1; side += 2) {
        sum += value_at(from_data, from, size, p.c, z + side, y, x) +
               value_at(from_data, from, size, p.c, z, y + side, x) +
               value_at(from_data, from, size, p.c, z, y, x + side);
      }
      ROW(double, to, p)[i] = sum;
    }
}
