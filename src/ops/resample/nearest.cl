// Resamples with one tap. `from` has no step along the axis, where `along` is its stride and
// `start` its first position; `positions` has a step along no other.
KERNEL void pick_words(Walk walk, ARRAY(from), ARRAY(to), ARRAY(positions), i64 along, i64 start) {
  FOR_EACH_PIECE (p) {
    GLOBAL Bits* const in = ROW(Bits, from, p);
    GLOBAL Bits* const out = ROW(Bits, to, p);
    GLOBAL i32* const places = ROW(i32, positions, p);
    STREAM(p, Bits,
           BEYOND(Bits, in,
                  x * from.step.x + (BEYOND(i32, places, x * positions.step.x) - start) * along),
           BEYOND(Bits, out, x * to.step.x) = value)
  }
}
