// Reduces each block of voxels to one, with a work item for each block. `size` is the shape of
// `from`.

typedef struct {
  GLOBAL char* corner;
  Shape step;
  i32 depth, height, width;
} Block;

FUNCTION Block block_at(ARRAY(from), Shape size, Shape factors, Piece p, i64 x) {
  p.z *= factors.z;
  p.y *= factors.y;
  x *= factors.x;
  const Block block = {ROW(char, from, p) + x * from.step.x, from.step,
                       (i32)lesser(factors.z, size.z - p.z), (i32)lesser(factors.y, size.y - p.y),
                       (i32)lesser(factors.x, size.x - x)};
  return block;
}

FUNCTION u32 count_of(Block b) {
  return (u32)b.depth * (u32)b.height * (u32)b.width;
}

// The loops go column by column, which is the order in which the CPU adds floats.
#define FOR_EACH_COLUMN(b) for (i32 i = 0; i < b.width; ++i)
#define DOWN_COLUMN(b)              \
  for (i32 k = 0; k < b.depth; ++k) \
    for (i32 j = 0; j < b.height; ++j)
#define VOXEL(b) BEYOND(Bits, b.corner, k* b.step.z + j * b.step.y + i * b.step.x)

#if KIND == 'f'
FUNCTION Bits mean_of(Block b) {
  double sum = -0.0;
  FOR_EACH_COLUMN (b) {
    double column = -0.0;
    DOWN_COLUMN (b) column += (double)number(VOXEL(b));
    sum += column;
  }
  const double mean = sum / (double)count_of(b);
#if SIZE == 2
  return half_of_double(mean);
#elif SIZE == 4
  return bits_of_float((float)mean);
#else
  return bits_of_double(mean);
#endif
}
#else
// Takes the mean of the keys, which are never negative and are even where the values are. Their
// halves are summed apart, so that nothing overflows.
FUNCTION Bits mean_of(Block b) {
  u64 high = 0;
  u64 low = 0;
  FOR_EACH_COLUMN (b)
    DOWN_COLUMN (b) {
      const u64 key = to_key(VOXEL(b));
      high += key >> 32;
      low += (u32)key;
    }
  const u64 n = count_of(b);
  high += low >> 32;
  low = (u32)low;
  u64 mean = 0;
  if (high != 0) {
    mean = high / n << 32;
    low += high % n << 32;
  }
  const u64 part = n == 8 ? low / 8 : n == 4 ? low / 4 : low / n;
  mean += part;
  return from_key((Key)(mean + (2 * (low - part * n) + (mean & 1) > n)));
}
#endif

// As in NumPy, a NaN wins.
FUNCTION Bits extreme_of(Block b, bool greatest) {
  Bits best = *(GLOBAL Bits*)b.corner;
  FOR_EACH_COLUMN (b)
    DOWN_COLUMN (b) {
      const Bits bits = VOXEL(b);
      const Number value = number(bits);
      if ((greatest ? value > number(best) : value < number(best)) || value != value) best = bits;
    }
  return KIND == 'b' ? best != 0 : best;
}

// Finds the key that has `rank` keys before it. Each round halves the range that it lies in, and
// draws the ends in to keys that occur. That takes no memory, however large the block.
FUNCTION Key key_of_rank(Block b, u32 rank) {
  Key low = 0;
  Key high = LAST_KEY;
  while (low < high) {
    const Key middle = low + (high - low) / 2;
    Key least = high, below = low, above = high, greatest = low;
    u32 count = 0;
    FOR_EACH_COLUMN (b)
      DOWN_COLUMN (b) {
        const Key key = to_key(VOXEL(b));
        count += key <= middle;
        if (key >= low && key < least) least = key;
        if (key <= middle && key > below) below = key;
        if (key > middle && key < above) above = key;
        if (key <= high && key > greatest) greatest = key;
      }
    low = count > rank ? least : above;
    high = count > rank ? below : greatest;
  }
  return low;
}

// Counts the keys that occur in rising order, a round for each, while one might still win.
FUNCTION Key commonest_key(Block b) {
  Key best = 0;
  Key key = 0;
  u32 most = 0;
  for (u32 left = count_of(b); left > most;) {
    Key next = LAST_KEY;
    u32 count = 0;
    FOR_EACH_COLUMN (b)
      DOWN_COLUMN (b) {
        const Key other = to_key(VOXEL(b));
        count += other == key;
        if (other > key && other < next) next = other;
      }
    if (count > most) {
      best = key;
      most = count;
    }
    left -= count;
    key = next;
  }
  return best;
}

#define FOR_EACH_BLOCK(result)                                        \
  FOR_EACH_PIECE (p)                                                  \
    FOR_EACH_X (x, p) {                                               \
      const Block b = block_at(from_data, from, size, factors, p, x); \
      BEYOND(Bits, ROW(Bits, to, p), x * to.step.x) = result;         \
    }

#define TOGETHER 4

// Writes the means of whole blocks of `depth` x 2 x 2, from `x` on. With constant lengths the loads
// of several are under way together. Returns the first `x` that is left.
FUNCTION i64 halve_row(Block first, i32 depth, GLOBAL Bits* out, i64 x, i64 end) {
  for (; x + (TOGETHER - 1) * TEAM < end; x += TOGETHER * TEAM) {
    Bits means[TOGETHER];
    UNROLLED for (int k = 0; k < TOGETHER; ++k) {
      Block b = {first.corner + (x + k * TEAM) * 2 * SIZE, first.step, depth, 2, 2};
      b.step.x = SIZE;
      means[k] = mean_of(b);
    }
    UNROLLED for (int k = 0; k < TOGETHER; ++k) out[x + k * TEAM] = means[k];
  }
  return x;
}

KERNEL void block_mean(Walk walk, ARRAY(from), ARRAY(to), Shape size, Shape factors) {
  FOR_EACH_PIECE (p) {
    GLOBAL Bits* const out = ROW(Bits, to, p);
    const Block first = block_at(from_data, from, size, factors, p, 0);
    i64 x = p.begin + LANE;
    if (factors.x == 2 && first.height == 2 && from.step.x == SIZE && to.step.x == SIZE) {
      const i64 end = lesser(p.end, size.x / 2);
      if (first.depth == 1) x = halve_row(first, 1, out, x, end);
      if (first.depth == 2) x = halve_row(first, 2, out, x, end);
    }
    for (; x < p.end; x += TEAM)
      BEYOND(Bits, out, x * to.step.x) = mean_of(block_at(from_data, from, size, factors, p, x));
  }
}

KERNEL void block_extreme(Walk walk, ARRAY(from), ARRAY(to), Shape size, Shape factors,
                          i64 greatest){FOR_EACH_BLOCK(extreme_of(b, greatest))}

KERNEL void block_rank(Walk walk, ARRAY(from), ARRAY(to), Shape size, Shape factors, i64 mode) {
  FOR_EACH_BLOCK(from_key(mode ? commonest_key(b) : key_of_rank(b, (count_of(b) - 1) / 2)))
}
