// Finds the least and the greatest finite voxel. Each group writes its least key, and the
// complement of its greatest.
KERNEL void extremes(Walk walk, ARRAY(voxels), ARRAY(ends)) {
  SHARED u64 shared[GROUP_SIZE];
  Key least = LAST_KEY;
  Key greatest = 0;
  FOR_EACH_PIECE (p) {
    GLOBAL Bits* const in = ROW(Bits, voxels, p);
    STREAM(p, Bits, in[x], {
      const Key key = to_key(value);
      const bool counts = is_finite(number(value));
      least = counts && key < least ? key : least;
      greatest = counts && key > greatest ? key : greatest;
    })
  }
  const u64 first = group_least(shared, least);
  const u64 second = group_least(shared, ~(u64)greatest);
  if (ITEM == 0) {
    START(u64, ends)[2 * GROUP] = first;
    START(u64, ends)[2 * GROUP + 1] = second;
  }
}
