#include "tasks/tomography/slices/tables.h"

#include "base/fourier.h"

namespace voxmill::tomography {
namespace {

/// Rises smoothly from 0 at -1 to 1 at 1. Its values at x and -x add up to 1.
float smooth_rise(double x) {
  x = std::clamp(x, -1.0, 1.0);
  return static_cast<float>(0.5 + x * (15 - x * x * (10 - 3 * x * x)) / 16);
}

std::vector<float> overlap_weights(const SliceGeometry& geometry) {
  if (!joins_opposites(geometry)) return {};
  const double to_last = static_cast<double>(geometry.columns - 1) - geometry.centre;
  const double reach = std::min(geometry.centre, to_last) + 0.5;
  const double side = geometry.centre <= to_last ? 1 : -1;
  // Equal weights have the least noise, so a wide overlap keeps them but for its two ends.
  const double ramp = std::min(std::max(std::abs(to_last - geometry.centre), 16.0), reach) / 2;
  std::vector<float> weights;
  for (Index x = 0; x < geometry.columns; ++x) {
    const double place = side * (x - geometry.centre);
    const float at_ends =
        smooth_rise((place + reach) / ramp - 1) + smooth_rise((place - reach) / ramp + 1);
    weights.push_back(geometry.half_acquisition ? smooth_rise(place / reach) : at_ends / 2);
  }
  return weights;
}

/// Each end of a row goes on with its last value. The transform joins the two, which happens
/// smoothly and as far from the slice as can be.
std::vector<float> extension_weights(const SliceGeometry& geometry, const Spokes& spokes) {
  const double middle = joins_opposites(geometry) ? geometry.centre : (geometry.columns - 1) / 2.0;
  const double seam = middle + spokes.padded / 2.0;
  const double reach = (spokes.padded - spokes.size) / 4.0;
  std::vector<float> weights;
  for (Index x = geometry.columns; x < spokes.padded; ++x)
    weights.push_back(smooth_rise((x - seam) / reach));
  return weights;
}

double filter_window(SliceFilter filter, double frequency) {
  const double angle = std::numbers::pi * frequency;
  if (filter == SliceFilter::hann) return std::cos(angle) * std::cos(angle);
  return filter == SliceFilter::shepp_logan && frequency > 0 ? std::sin(angle) / angle : 1;
}

/// The ramp is the transform of its samples in space. Sampled in frequency, it would lose the mean.
std::vector<float> filter_response(const SliceGeometry& geometry, Index length) {
  Fourier<double> ramp({1, 1, 1, 1, length});
  double* const taps = ramp.row(0, 0);
  taps[0] = 0.25;
  for (Index k = 1; k <= length / 2; k += 2)
    taps[k] = taps[length - k] = -1 / (std::numbers::pi * std::numbers::pi * k * k);
  ramp.analyse();
  std::vector<float> response;
  for (Index r = 0; r <= length / 2; ++r) {
    // A sample stands for its mirror image too. Parting two real rows from one complex transform
    // doubles them, and so does joining two.
    const double count = r == 0 || r == length / 2 ? 1 : 2;
    const double window = filter_window(geometry.filter, static_cast<double>(r) / length);
    response.push_back(static_cast<float>(ramp.spectrum()[r].real() * window * count *
                                          geometry.gain / 4 / length));
  }
  return response;
}

std::vector<Range> pair_spokes(const std::vector<Spoke>& spokes) {
  const auto is_single = [&](Index i) {
    return i < std::ssize(spokes) && spokes[i].parts[1].projection < 0;
  };
  std::vector<Range> pairs;
  for (Index i = 0; i < std::ssize(spokes); i = pairs.back().end)
    pairs.push_back({i, i + (is_single(i) && is_single(i + 1) ? 2 : 1)});
  return pairs;
}

/// A first stage of six saves a pass over the most usual lengths, such as 3072.
std::vector<int> radices_with_six(Index length) {
  std::vector<int> plain = fft_radices(length);
  if (length % 6 != 0) return plain;
  std::vector<int> radices = fft_radices(length / 6);
  radices.insert(radices.begin(), 6);
  return radices.size() < plain.size() ? radices : plain;
}

}  // namespace

BlockedFft::BlockedFft(Index length)
    : outer(plan_fft<float>(length, radices_with_six(length))), block(length) {
  for (Index i = 0; i < length; ++i)
    positions.push_back(static_cast<std::int32_t>(fft_position(outer, i)));
  constexpr Index most_in_cache = 512;
  auto cut = outer.begin();
  for (; block > most_in_cache; ++cut) block = cut->span;
  inner.assign(cut, outer.end());
  outer.erase(cut, outer.end());
  for (FftStage<float>& stage : inner) stage.blocks /= length / block;
}

SliceTables::SliceTables(const SliceGeometry& geometry, Spokes own_spokes, Strips own_strips)
    : spokes(std::move(own_spokes)),
      strips(std::move(own_strips)),
      row_fft(spokes.padded),
      grid_fft(spokes.grid),
      columns(geometry.columns),
      overlap(overlap_weights(geometry)),
      extension(extension_weights(geometry, spokes)),
      response(filter_response(geometry, spokes.padded)),
      pairs(pair_spokes(spokes.all)) {
  offsets.reserve(spokes.all.size() * strips.count());
  std::vector<std::uint32_t> filled(strips.count());
  for (const Spoke& spoke : spokes.all) {
    for (Index strip = 0; strip < strips.count(); ++strip) {
      offsets.push_back(filled[strip]);
      filled[strip] += spokes.reaching(spoke, strips.columns(strip)).size();
    }
  }
  for (Index i = 0; i < round_up(spokes.size, 8); ++i) {
    const Index from_middle = std::min(i, spokes.size - 1) - spokes.size / 2;
    voxel_positions.push_back(grid_fft.positions[(from_middle + spokes.grid) % spokes.grid]);
    voxel_factors.push_back(static_cast<float>(
        1 / GriddingKernel::transform(static_cast<double>(from_middle) / spokes.grid)));
  }
}

Index SliceTables::bytes(const Spokes& spokes, const Strips& strips) {
  constexpr Index for_each_spoke = 512;
  constexpr Index for_each_column = 128;
  return std::ssize(spokes.all) * (for_each_spoke + strips.count() * Index{sizeof(std::uint32_t)}) +
         spokes.padded * for_each_column;
}

}  // namespace voxmill::tomography
