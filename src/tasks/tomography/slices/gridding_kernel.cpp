#include "tasks/tomography/slices/gridding_kernel.h"

#include <cmath>
#include <numbers>

namespace voxmill::tomography {
namespace {

/// The window's parameter, by the rule of Beatty, Nishimura and Pauly (2005).
double kaiser_shape() {
  constexpr double width = GriddingKernel::taps * (1 - 0.5 / GriddingKernel::oversampling);
  return std::numbers::pi * std::sqrt(width * width - 0.8);
}

/// The Bessel function I0 of twice the root of `square`.
double bessel_series(double square) {
  double term = 1;
  double sum = 1;
  for (int k = 1; k < 40; ++k) sum += term *= square / (k * k);
  return sum;
}

/// The window at `distance` cells from its middle, where it is 1.
double kaiser_window(double distance) {
  const double part = 2 * distance / GriddingKernel::taps;
  const double peak = kaiser_shape() * kaiser_shape() / 4;
  return bessel_series(peak * (1 - part * part)) / bessel_series(peak);
}

}  // namespace

GriddingKernel::GriddingKernel() {
  // Each polynomial goes through the window at Chebyshev's nodes, by Newton's divided differences.
  std::array<double, terms> nodes{};
  for (int i = 0; i < terms; ++i) nodes[i] = std::cos(std::numbers::pi * (i + 0.5) / terms) / 2;
  constexpr int middle = taps / 2;
  for (int tap = 0; tap <= middle; ++tap) {
    std::array<double, terms> c{};
    for (int i = 0; i < terms; ++i) c[i] = kaiser_window(middle - tap + nodes[i]);
    for (int order = 1; order < terms; ++order) {
      for (int i = terms - 1; i >= order; --i)
        c[i] = (c[i] - c[i - 1]) / (nodes[i] - nodes[i - order]);
    }
    for (int node = terms - 2; node >= 0; --node) {
      for (int i = node; i + 1 < terms; ++i) c[i] -= nodes[node] * c[i + 1];
    }
    for (int i = 0; i < terms; ++i) polynomials[tap][i] = static_cast<float>(c[i]);
  }
}

double GriddingKernel::transform(double frequency) {
  static const double shape = kaiser_shape();
  static const double peak = bessel_series(shape * shape / 4);
  const double turn = std::numbers::pi * taps * frequency;
  const double root = std::sqrt(shape * shape - turn * turn);
  return taps * std::sinh(root) / root / peak;
}

}  // namespace voxmill::tomography
