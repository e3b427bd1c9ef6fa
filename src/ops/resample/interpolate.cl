// Resamples along one axis; see Taps. The arrays are placed as in nearest.cl, and the
// next tap of an output is `outputs` entries further on in the tables.

KERNEL void resample(Walk walk, ARRAY(from), ARRAY(to), ARRAY(positions), i64 along, i64 start,
                     ARRAY(weights), i64 outputs, i64 width) {
  const bool along_rows = positions.step.x != 0;
  FOR_EACH_PIECE (p) {
    GLOBAL Real* const in = ROW(Real, from, p);
    GLOBAL Real* const out = ROW(Real, to, p);
    GLOBAL i32* const places = ROW(i32, positions, p);
    GLOBAL Real* const shares = ROW(Real, weights, p);
    // Several outputs take each tap together, and their loads are then under way together.
    for (i64 begin = p.begin + LANE; begin < p.end; begin += TEAM * AHEAD) {
      Real first[AHEAD], rest[AHEAD];
      for (i64 k = 0; k < width; ++k) {
        if (k > 0 && !along_rows && shares[k * outputs] == 0) break;
        UNROLLED for (int i = 0; i < AHEAD; ++i) {
          const i64 x = lesser(begin + i * TEAM, p.end - 1);
          const i64 tap = k * outputs + (along_rows ? x : 0);
          const Real value = BEYOND(Real, in, x * from.step.x + (places[tap] - start) * along);
          if (k == 0) first[i] = value;
          rest[i] = k == 0 ? 0 : rest[i] + (value - first[i]) * shares[tap];
        }
      }
      UNROLLED for (int i = 0; i < AHEAD; ++i) {
        const i64 x = begin + i * TEAM;
        if (x < p.end) out[x] = isinf(first[i]) ? first[i] : first[i] + rest[i];
      }
    }
  }
}
