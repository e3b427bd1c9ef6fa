#pragma once

#include <array>

namespace voxmill::tomography {

/// The Kaiser-Bessel window that spreads a sample of a spectrum over the cells of a grid, which has
/// at least `oversampling` cells for each voxel along a side of the slice.
struct GriddingKernel {
  static constexpr double oversampling = 1.5;
  static constexpr int taps = 5;
  static constexpr int terms = 8;

  GriddingKernel();

  /// The window's Fourier transform, at a frequency in cycles per cell.
  static double transform(double frequency);

  /// The weight of each cell up to the middle one, as the coefficients of a polynomial, lowest
  /// first. Its argument is how far the sample lies past the middle cell, from -0.5 to 0.5. The
  /// other cells mirror these.
  std::array<std::array<float, terms>, taps / 2 + 1> polynomials{};
};

}  // namespace voxmill::tomography
