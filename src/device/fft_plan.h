#pragma once

#include <bit>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "base/box.h"

namespace voxmill {

/// The radices of a transform of `length`, outermost first. There are at least two, so that the
/// first stage and the last, which read and write elsewhere, are never the same.
inline std::vector<int> fft_radices(Index length) {
  std::vector<int> radices;
  for (const int odd : {5, 3}) {
    for (; length % odd == 0; length /= odd) radices.push_back(odd);
  }
  int twos = std::countr_zero(static_cast<std::uint64_t>(length));
  if (twos == 1) radices.push_back(1 << std::exchange(twos, 0));
  for (; twos % 3 != 0; twos -= 2) radices.push_back(4);
  for (; twos > 0; twos -= 3) radices.push_back(8);
  while (radices.size() < 2) radices.insert(radices.begin(), 1);
  return radices;
}

/// One pass over the data: in each of `blocks`, `span` butterflies of elements `span` apart.
template <class T>
struct FftStage {
  int radix = 1;
  Index span = 1;
  Index blocks = 1;
  std::vector<T> twiddles;  ///< The pairs (re, im), for each butterfly and each leg but the first.
};

template <class T>
std::vector<FftStage<T>> plan_fft(Index length, const std::vector<int>& radices) {
  std::vector<FftStage<T>> stages;
  Index block = length;
  for (const int radix : radices) {
    FftStage<T>& stage = stages.emplace_back(FftStage<T>{radix, block / radix, length / block});
    for (Index j = 0; j < stage.span; ++j) {
      for (Index leg = 1; leg < radix; ++leg) {
        const double angle =
            -2 * std::numbers::pi * static_cast<double>(j * leg) / static_cast<double>(block);
        stage.twiddles.push_back(static_cast<T>(std::cos(angle)));
        stage.twiddles.push_back(static_cast<T>(std::sin(angle)));
      }
    }
    block /= radix;
  }
  return stages;
}

template <class T>
std::vector<FftStage<T>> plan_fft(Index length) {
  return plan_fft<T>(length, fft_radices(length));
}

/// Where the stages of an analysis leave `frequency`, which is from 0 to the length.
template <class T>
Index fft_position(const std::vector<FftStage<T>>& stages, Index frequency) {
  Index position = 0;
  for (const FftStage<T>& stage : stages) {
    position += frequency % stage.radix * stage.span;
    frequency /= stage.radix;
  }
  return position;
}

}  // namespace voxmill
