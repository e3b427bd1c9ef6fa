// Samples B-splines of TAPS taps under affine maps; see sample_spline.

// Takes (x, y, z) to (xx x + xy y + xz z + x0, ...). The host has it as AffineMap.
typedef struct {
  double xx, xy, xz, yx, yy, yz, zx, zy, zz, x0, y0, z0;
} Map;

FUNCTION void spline_weights(Real t, Real* w) {
  w[0] = 1;
  UNROLLED for (int k = 1; k < TAPS; ++k) {
    const Real share = (Real)(1.0 / k);
    w[k] = t * w[k - 1] * share;
    UNROLLED for (int j = k - 1; j > 0; --j) w[j] =
        ((t + (Real)(k - j)) * w[j - 1] + ((Real)(1 + j) - t) * w[j]) * share;
    w[0] *= (1 - t) * share;
  }
}

// The spline's coefficients fill a box of `size` that starts at `begin`.
FUNCTION Real sample_spline(ARRAY(spline), Shape begin, Shape size, Map m, double x, double y,
                            double z) {
  const int planes = size.z == 1 ? 1 : TAPS;
  // A position is counted so that the whole part is the first tap's place in the spline.
  const double u = m.x0 + m.xy * y + m.xz * z + 1 - TAPS / 2.0 - (double)begin.x + m.xx * x;
  const double v = m.y0 + m.yy * y + m.yz * z + 1 - TAPS / 2.0 - (double)begin.y + m.yx * x;
  const double w = m.z0 + m.zy * y + m.zz * z + 1 - planes / 2.0 - (double)begin.z + m.zx * x;
  if (!(u >= 0 && u < (double)(size.x - TAPS + 1) && v >= 0 && v < (double)(size.y - TAPS + 1) &&
        w >= 0 && w < (double)(size.z - planes + 1))) {
    return 0;
  }
  Real wx[TAPS], wy[TAPS], wz[TAPS], columns[TAPS];
  spline_weights((Real)(u - (double)(i64)u), wx);
  spline_weights((Real)(v - (double)(i64)v), wy);
  spline_weights((Real)(w - (double)(i64)w), wz);
  if (planes == 1) wz[0] = 1;
  GLOBAL Real* const corner =
      &BEYOND(Real, START(Real, spline), (i64)w * spline.step.z + (i64)v * spline.step.y) + (i64)u;
  UNROLLED for (int i = 0; i < TAPS; ++i) columns[i] = 0;
  UNROLLED for (int k = 0; k < TAPS; ++k) {
    if (k >= planes) continue;
    UNROLLED for (int i = 0; i < TAPS; ++i) {
      Real sum = 0;
      UNROLLED for (int j = 0; j < TAPS; ++j) sum +=
          BEYOND(Real, corner + i, k * spline.step.z + j * spline.step.y) * wy[j];
      columns[i] += sum * wz[k];
    }
  }
  Real result = 0;
  UNROLLED for (int i = 0; i < TAPS; ++i) result += columns[i] * wx[i];
  return result;
}

// `maps` may step along c, for a batch. `origin` is the position of the first voxel of `to`.
KERNEL void transform(Walk walk, ARRAY(spline), Shape begin, Shape size, ARRAY(maps), ARRAY(to),
                      Shape origin, ARRAY(where), i64 everywhere) {
  FOR_EACH_PIECE (p) {
    const Map map = *ROW(Map, maps, p);
    FOR_EACH_X (x, p) {
      Real value = 0;
      if (everywhere || ROW(Real, where, p)[x] != 0) {
        value = sample_spline(spline_data, spline, begin, size, map, (double)(origin.x + x),
                              (double)(origin.y + p.y), (double)(origin.z + p.z));
      }
      ROW(Real, to, p)[x] = value;
    }
  }
}
