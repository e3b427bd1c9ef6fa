// These kernels make histograms and exact sums.
//
// A table of counters may have any length. Each group keeps WINDOW words of it in local memory,
// round the counter of its first voxel, and adds those to the table at the end. The voxels beyond
// go to the table at once: they are few, or spread so widely that they seldom meet there.

FUNCTION u32 add_locally(LOCAL u32* word, u32 amount) {
#if GROUP_SIZE == 1
  const u32 before = *word;
  *word = before + amount;
  return before;
#else
  return add_atomically(word, amount);
#endif
}

typedef struct {
  LOCAL u32* window;
  GLOBAL u32* table;
  u32 begin, length;  // The window's place and size, in words of the table.
} Counters;

// An entry of the table has `words` words. No entry lies partly in the window.
FUNCTION Counters open_window(LOCAL u32* window, GLOBAL u32* table, i64 entries, i64 words,
                              i64 centre) {
  const i64 length = lesser(WINDOW / words, entries);
  const Counters c = {window, table,
                      (u32)(words * clamped(centre - length / 2, 0, entries - length)),
                      (u32)(words * length)};
  for (u32 i = ITEM; i < c.length; i += GROUP_SIZE) window[i] = 0;
  BARRIER();
  return c;
}

// Adds to a word of the table, and returns what it held before.
FUNCTION u32 add_to(Counters c, u32 word, u32 amount) {
  if (word - c.begin < c.length) return add_locally(c.window + (word - c.begin), amount);
  return add_atomically(c.table + word, amount);
}

// Adds to a number of several words, the lowest first, that has room for it. Atomics of 64 bits are
// optional in OpenCL, and too few anyway.
FUNCTION void add_wide(Counters c, u32 word, u64 amount) {
  for (; amount != 0; ++word) {
    const u32 part = (u32)amount;
    amount = (amount >> 32) + (add_to(c, word, part) + part < part);
  }
}

FUNCTION void close_window(Counters c) {
  BARRIER();
  Counters direct = c;
  direct.length = 0;
  for (u32 i = ITEM; i < c.length; i += GROUP_SIZE) add_wide(direct, c.begin + i, c.window[i]);
}

FUNCTION Bits first_of_group(Walk walk, ARRAY(voxels)) {
  const Piece p = piece_of(walk, lesser(GROUP * TEAMS, walk.pieces - 1));
  return ROW(Bits, voxels, p)[p.begin];
}

// `counter` is that of the voxel `value`, or negative for none.
#define COUNT_ALL(counter)                                                        \
  SHARED u32 window[WINDOW];                                                      \
  const Bits value = first_of_group(walk, voxels_data, voxels);                   \
  const Counters c = open_window(window, START(u32, table), entries, 1, counter); \
  FOR_EACH_PIECE (p) {                                                            \
    GLOBAL Bits* const in = ROW(Bits, voxels, p);                                 \
    STREAM(p, Bits, in[x], {                                                      \
      const i32 entry = counter;                                                  \
      if (entry >= 0) add_to(c, entry, 1);                                        \
    })                                                                            \
  }                                                                               \
  close_window(c);

KERNEL void count_values(Walk walk, ARRAY(voxels), ARRAY(table), i64 entries){COUNT_ALL((i32)value)}

// Finds a value's counter; see Binning. `scale` is the number of bins per unit if they are even,
// and otherwise 0.
FUNCTION i32 bin_counter(Real value, GLOBAL Real* edges, i32 count, Real scale) {
  const Real guess = (value - edges[0]) * scale;
  if (guess > 0 && guess < (Real)(count - 1)) {
    const i32 bin = (i32)guess;
    if (edges[bin] <= value && value < edges[bin + 1]) return bin + 1;
  }
  if (isnan(value)) return count + 1;
  i32 base = 0;
  for (i32 size = count; size > 1; size -= size / 2)
    base += edges[base + size / 2] <= value ? size / 2 : 0;
  return base + (edges[base] <= value);
}

KERNEL void count_bins(Walk walk, ARRAY(voxels), ARRAY(table), i64 entries, ARRAY(edges),
                       double scale) {
  COUNT_ALL(bin_counter((Real)number(value), START(Real, edges), (i32)entries - 2, (Real)scale))
}

typedef struct {
  u64 first, last, shift, offset;
} KeyRange;

FUNCTION i32 key_counter(u64 key, GLOBAL KeyRange* range, i32 count) {
  for (i32 size = count; size > 1; size -= size / 2)
    range += range[size / 2].first <= key ? size / 2 : 0;
  if (key - range->first > range->last - range->first) return -1;
  return (i32)(range->offset + ((key - range->first) >> range->shift));
}

KERNEL void count_keys(Walk walk, ARRAY(voxels), ARRAY(table), i64 entries, ARRAY(ranges),
                       i64 count){
    COUNT_ALL(key_counter(to_key(value), START(KeyRange, ranges), (i32)count))}
// An entry is a count, a sum and a sum of squares: of 1, 2 and 2 words, or for keys of 64 bits 1, 3
// and 4. The entries are in the order of magnitudes, so that a window has both signs.
#define LOW_BITS (SIZE == 8 ? 48 : 16)
#define SUM_WORDS (SIZE == 8 ? 3 : 2)
#define ENTRY_WORDS (SIZE == 8 ? 8 : 5)

FUNCTION u32 entry_of(u64 key) {
  const u32 top = (u32)(key >> LOW_BITS);
  return top >= 0x8000 ? 2 * (top - 0x8000) : 2 * (0x7FFF - top) + 1;
}

KERNEL void sum_keys(Walk walk, ARRAY(voxels), ARRAY(table), i64 entries) {
  SHARED u32 window[WINDOW];
  const Counters c = open_window(window, START(u32, table), entries, ENTRY_WORDS,
                                 entry_of(to_key(first_of_group(walk, voxels_data, voxels))));
  FOR_EACH_PIECE (p)
    FOR_EACH_X (x, p) {
      const u64 key = to_key(ROW(Bits, voxels, p)[x]);
      const u64 low = key & (((u64)1 << LOW_BITS) - 1);
      const u32 word = entry_of(key) * ENTRY_WORDS;
      add_to(c, word, 1);
      add_wide(c, word + 1, low);
      add_wide(c, word + 1 + SUM_WORDS, low * low);
      if (SIZE == 8) add_wide(c, word + 3 + SUM_WORDS, high_product(low, low));
    }
  close_window(c);
}
