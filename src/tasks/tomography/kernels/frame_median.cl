// Takes the median of all frames as that of a block along z.

#include "reduce.cl"

// As in NumPy, the median is NaN if any value is, and otherwise the mean of the middle two.
FUNCTION float frames_median(Block b) {
  const Number mean = number(mean_of(b));
  if (mean != mean) return (float)mean;
  const double lower = (double)number(from_key(key_of_rank(b, (b.depth - 1) / 2)));
  if (b.depth % 2 != 0) return (float)lower;
  return (float)((lower + (double)number(from_key(key_of_rank(b, b.depth / 2)))) / 2);
}

KERNEL void median_of_frames(Walk walk, ARRAY(from), ARRAY(to), Shape size, Shape factors) {
  FOR_EACH_BLOCK((Bits)bits_of_float(frames_median(b)))
}
