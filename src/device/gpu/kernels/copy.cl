// Copies words of SIZE bytes, whatever they mean.

KERNEL void copy_words(Walk walk, ARRAY(from), ARRAY(to)) {
  FOR_EACH_PIECE (p) {
    GLOBAL Bits* const in = ROW(Bits, from, p);
    GLOBAL Bits* const out = ROW(Bits, to, p);
    if (from.step.x == SIZE && to.step.x == SIZE) {
      STREAM(p, Bits, in[x], out[x] = value)
    } else {
      STREAM(p, Bits, BEYOND(Bits, in, x * from.step.x), BEYOND(Bits, out, x * to.step.x) = value)
    }
  }
}

KERNEL void clear_words(Walk walk, ARRAY(to)) {
  FOR_EACH_PIECE (p) {
    GLOBAL Bits* const out = ROW(Bits, to, p);
    FOR_EACH_X (x, p) out[x] = 0;
  }
}
