// These kernels run between the Fourier transforms of a search; see Correlator. Two rotations share
// a transform, as its real and its imaginary part, and the pairs of a batch lie along c.
//
// `images` is the number of spectra of the image, and of kernels: 1, 2 or 3 as Scoring goes. They
// give 1, 3 or 6 terms: f * mt, f * m, ff * m, w * m, w * mt, w * mtt.

#if SIZE == 4
typedef float2 Complex;
#else
typedef double2 Complex;
#endif

FUNCTION Complex complex_of(Real x, Real y) {
  Complex z;
  z.x = x;
  z.y = y;
  return z;
}

FUNCTION Complex add_product(Complex sum, Complex a, Complex b) {
  return complex_of(fma(-a.y, b.y, fma(a.x, b.x, sum.x)), fma(a.y, b.x, fma(a.x, b.y, sum.y)));
}

KERNEL void begin_plane(Walk walk, ARRAY(searched), ARRAY(weights), ARRAY(best), ARRAY(winners)) {
  FOR_EACH_PIECE (p)
    FOR_EACH_X (x, p) {
      ROW(Real, weights, p)[x] = ROW(u8, searched, p)[x] != 0 ? 1 : 0;
      ROW(Real, best, p)[x] = float_of_bits(0xFF800000U);
      ROW(float, winners, p)[x] = 0;
    }
}

// Writes f, ff or w, as `which` is 0, 1 or 2. With 3 it writes f and ff as the real and the
// imaginary part.
KERNEL void spread_image(Walk walk, ARRAY(from), ARRAY(to), i64 which) {
  FOR_EACH_PIECE (p) {
    GLOBAL Real* const in = ROW(Real, from, p);
    GLOBAL Complex* const out = ROW(Complex, to, p);
    STREAM(p, Real, in[x], {
      const Real f = isnan(value) ? 0 : value;
      const Real kept = isnan(value) ? 0 : 1;
      out[x] = complex_of(which == 1 ? f * f : which == 2 ? kept : f, which == 3 ? f * f : 0);
    })
  }
}

// Lays `count` kernels of `size` backwards into zeros, so that a convolution correlates.
KERNEL void spread_kernels(Walk walk, ARRAY(from), Shape size, i64 count, double scale, ARRAY(to)) {
  FOR_EACH_PIECE (p) {
    GLOBAL Complex* const out = ROW(Complex, to, p);
    Piece source = p;
    source.c = 2 * p.c;
    source.z = p.z == 0 ? 0 : walk.size.z - p.z;
    source.y = p.y == 0 ? 0 : walk.size.y - p.y;
    const bool is_empty = source.c >= count || source.z >= size.z || source.y >= size.y;
    FOR_EACH_X (x, p) {
      const i64 i = x == 0 ? 0 : walk.size.x - x;
      Complex value = complex_of(0, 0);
      if (!is_empty && i < size.x) {
        GLOBAL double* const first = ROW(double, from, source) + i;
        value.x = (Real)(scale * *first);
        if (source.c + 1 < count) value.y = (Real)(scale * BEYOND(double, first, from.step.c));
      }
      out[x] = value;
    }
  }
}

// Undoes spread_kernels, for transforms of `size`.
KERNEL void gather_kernels(Walk walk, ARRAY(from), Shape size, ARRAY(to)) {
  FOR_EACH_PIECE (p) {
    Piece source = p;
    source.c = p.c / 2;
    source.z = p.z == 0 ? 0 : size.z - p.z;
    source.y = p.y == 0 ? 0 : size.y - p.y;
    FOR_EACH_X (x, p) {
      const Complex pair = ROW(Complex, from, source)[x == 0 ? 0 : size.x - x];
      ROW(double, to, p)[x] = p.c % 2 == 0 ? pair.x : pair.y;
    }
  }
}

KERNEL void multiply_spectra(Walk walk, ARRAY(by), ARRAY(spectra)) {
  FOR_EACH_PIECE (p) {
    GLOBAL Complex* const factor = ROW(Complex, by, p);
    GLOBAL Complex* const spectrum = ROW(Complex, spectra, p);
    FOR_EACH_X (x, p) spectrum[x] = add_product(complex_of(0, 0), factor[x], spectrum[x]);
  }
}

// An item keeps the sums of RUN planes, and takes the kernel's planes HELD at a time.
#define RUN (SIZE == 4 ? 16 : 8)
#define HELD 8

// Computes the first `depth` planes of each pair's term, from the `taps` planes of its kernels,
// which lie backwards. Planes have `area` numbers. The walk's x is within a strip of them and its c
// counts the strips; its y counts the runs and its z the pairs, so that the teams that read the
// same numbers run together.
KERNEL void correlate_planes(Walk walk, ARRAY(image), ARRAY(kernels), ARRAY(term), i64 area,
                             i64 taps, i64 depth) {
  const i32 last = (i32)(depth + taps - 2);
  FOR_EACH_PIECE (p)
    FOR_EACH_X (x, p) {
      const i64 column = p.c * walk.size.x + x;
      if (column >= area) continue;
      const i32 first = (i32)p.y * RUN;
      const i32 count = (i32)lesser(RUN, depth - first);
      GLOBAL Complex* const f = START(Complex, image) + column;
      GLOBAL Complex* const t = START(Complex, kernels) + p.z * taps * area + column;
      GLOBAL Complex* const out = START(Complex, term) + (p.z * depth + first) * area + column;
      if (count <= RUN / 4) {
        for (i32 i = 0; i < count; ++i) {
          Complex sum = complex_of(0, 0);
          for (i32 k = 0; k < taps; ++k)
            sum = add_product(sum, f[(first + i + k) * area], t[(k == 0 ? 0 : taps - k) * area]);
          out[i * area] = sum;
        }
        continue;
      }
      Complex sums[RUN];
      UNROLLED for (int i = 0; i < RUN; ++i) sums[i] = complex_of(0, 0);
      for (i32 k = 0; k < (i32)taps; k += HELD) {
        Complex held[HELD];
        UNROLLED for (int j = 0; j < HELD; ++j) {
          const i32 plane = k + j == 0 ? 0 : (i32)taps - k - j;
          held[j] = k + j < (i32)taps ? t[(u64)(u32)plane * (u32)area] : complex_of(0, 0);
        }
        UNROLLED for (int n = 0; n < RUN + HELD - 1; ++n) {
          const i32 plane = first + k + n < last ? first + k + n : last;
          const Complex value = f[(u64)(u32)plane * (u32)area];
          UNROLLED for (int j = 0; j < HELD; ++j) {
            if (n - j >= 0 && n - j < RUN) sums[n - j] = add_product(sums[n - j], value, held[j]);
          }
        }
      }
      UNROLLED for (int i = 0; i < RUN; ++i) {
        if (i < count) out[i * area] = sums[i];
      }
    }
}

#define ROUNDING ((Real)(32 * (SIZE == 4 ? 1.1920928955078125e-7 : 2.220446049250313e-16)))

FUNCTION Real over_deviation(Real value, Real mean, Real mean_square, Real least) {
  const Real variance = mean_square - mean * mean;
  return variance > fabs(mean_square) * ROUNDING + least ? value / sqrt(variance) : 0;
}

KERNEL void divide_by_deviation(Walk walk, ARRAY(sums), ARRAY(weights), double least) {
  FOR_EACH_PIECE (p)
    FOR_EACH_X (x, p) {
      const Complex s = ROW(Complex, sums, p)[x];
      GLOBAL Real* const weight = ROW(Real, weights, p) + x;
      *weight = over_deviation(*weight, s.x, s.y, (Real)least);
    }
}

FUNCTION Real masked_score(Real ft, Real f, Real ff, Real share, Real t, Real tt, Real least) {
  const Real per_share = 1 / share;
  const Real mean_f = f * per_share;
  const Real mean_t = t * per_share;
  const Real variance_t = tt * per_share - mean_t * mean_t;
  if (!(share >= (Real)(0.3 - ROUNDING) && variance_t > 4 * ROUNDING)) return 0;
  return over_deviation((ft * per_share - mean_f * mean_t) / sqrt(variance_t), mean_f,
                        ff * per_share, least);
}

// Keeps the best of `count` rotations, whose indices rise, and reports their Trials.
KERNEL void keep_best(Walk walk, i64 images, i64 count, ARRAY(indices), double least, ARRAY(t0),
                      ARRAY(t1), ARRAY(t2), ARRAY(t3), ARRAY(t4), ARRAY(t5), ARRAY(weights),
                      ARRAY(best), ARRAY(winners), ARRAY(sums)) {
  SHARED double shared[GROUP_SIZE];
  double trials = 0;
  double squares = 0;
  FOR_EACH_PIECE (p) {
    u32 piece_trials = 0;
    FOR_EACH_X (x, p) {
      const Real weight = ROW(Real, weights, p)[x];
      const Real before = ROW(Real, best, p)[x];
      Real top = float_of_bits(0xFF800000U);
      Real voxel_squares = 0;
      i32 leader = 0;
      // All terms are laid out alike.
      i64 at = (ROW(Complex, t0, p) - START(Complex, t0)) + x;
      for (i32 k = 0; k < count; k += 2, at += t0.step.c / (i64)sizeof(Complex)) {
        Complex s = START(Complex, t0)[at];
        if (images > 1) {
          const Complex f = START(Complex, t1)[at];
          const Complex ff = START(Complex, t2)[at];
          if (images == 2) {
            s = complex_of(over_deviation(s.x, f.x, ff.x, (Real)least),
                           over_deviation(s.y, f.y, ff.y, (Real)least));
          } else {
            const Complex share = START(Complex, t3)[at];
            const Complex t = START(Complex, t4)[at];
            const Complex tt = START(Complex, t5)[at];
            s = complex_of(masked_score(s.x, f.x, ff.x, share.x, t.x, tt.x, (Real)least),
                           masked_score(s.y, f.y, ff.y, share.y, t.y, tt.y, (Real)least));
          }
        }
        UNROLLED for (int part = 0; part < 2; ++part) {
          if (k + part == count) continue;
          const Real score = (part == 0 ? s.x : s.y) * weight;
          piece_trials += score != 0;
          voxel_squares += score * score;
          if (score > top) leader = k + part;
          if (score > top) top = score;
        }
      }
      squares += voxel_squares;
      if (top >= before) {
        const float index = START(float, indices)[leader];
        GLOBAL float* const winner = ROW(float, winners, p) + x;
        if (top > before || index < *winner) *winner = index;
        ROW(Real, best, p)[x] = top;
      }
    }
    trials += piece_trials;
  }
  report(shared, START(double, sums), trials, squares);
}
