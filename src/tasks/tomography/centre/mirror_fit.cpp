#include "tasks/tomography/centre/mirror_fit.h"

#include <cmath>
#include <numbers>

#include "base/fourier.h"

namespace voxmill::tomography::centring {
namespace {

using Complex = std::complex<double>;

/// A centre needs this many columns on each side.
constexpr double least_overlap = 5;
/// A band without mirror images seldom gains this much log-likelihood from assuming them. A band
/// counts in full from twice as much.
constexpr double chance_gain = 3;

/// The spectra of all lines about a centre. The frames of one row and frequency are adjacent.
struct SeamSpectra {
  SeamSpectra(const SeamRows& seams, double centre);

  const double* at(int part, Index row, Index k) const {
    return &parts.at(part)[(row * count + k) * frames];
  }
  double frequency(Index k) const { return step * static_cast<double>(k); }

  Index rows;
  Index frames;
  Index count = 0;
  double step = 0;                           ///< In radians per pixel.
  std::array<std::vector<double>, 2> parts;  ///< The real and the imaginary ones.
};

/// The window is symmetric about the centre, so mirror images stay such under it, however wide the
/// sample is. The lines are differenced, or their low frequencies would leak into all others.
SeamSpectra::SeamSpectra(const SeamRows& seams, double centre)
    : rows(seams.rows), frames(seams.frames()) {
  const double half = std::min(centre, static_cast<double>(seams.columns - 1) - centre);
  const auto first = static_cast<Index>(std::ceil(centre - half - 0.5));
  const double origin = static_cast<double>(first) + 0.5 - centre;
  std::vector<double> window;
  double total = 0;
  for (double x = origin; x < half; x += 1) {
    const double ramp = std::min(4 * (1 - std::abs(x) / half), 1.0);
    total += window.emplace_back(std::pow(std::sin(ramp * std::numbers::pi / 2), 2));
  }
  const Index size = std::ssize(window);
  const Index length = smooth_length(size);
  count = length / 2 + 1;
  step = 2 * std::numbers::pi / static_cast<double>(length);
  // The quarter turn undoes that of the differences.
  std::vector<Complex> turns;
  for (Index k = 0; k < count; ++k)
    turns.push_back(std::polar(1.0, std::numbers::pi / 2 - frequency(k) * origin));
  for (std::vector<double>& part : parts) part.resize(rows * count * frames);

  Fourier<double> lines({1, 1, 1, frames, length});
  for (Index row = 0; row < rows; ++row) {
    for (Index frame = 0; frame < frames; ++frame) {
      const float* const line = seams.line(row, frame) + first;
      double* const out = lines.row(0, frame);
      double slope = 0;
      for (Index x = 0; x < size; ++x) {
        out[x] = double{line[x + 1]} - line[x];
        slope += out[x] * window[x];
      }
      slope /= total;
      for (Index x = 0; x < size; ++x) out[x] = (out[x] - slope) * window[x];
      std::fill(out + size, out + length, 0);
    }
    lines.analyse_rows();
    const Complex* const spectrum = lines.spectrum().data();
    for (Index k = 0; k < count; ++k) {
      double* const real = &parts[0][(row * count + k) * frames];
      double* const imaginary = &parts[1][(row * count + k) * frames];
      for (Index frame = 0; frame < frames; ++frame) {
        const Complex value = spectrum[frame * count + k] * turns[k];
        real[frame] = value.real();
        imaginary[frame] = value.imag();
      }
    }
  }
}

/// Each band is half as wide as the frequency at which it starts. The last frequency has no phase.
std::vector<Range> frequency_bands(Index count) {
  std::vector<Range> bands;
  for (Index begin = 1; 10 * begin < 9 * (count - 1); begin = bands.back().end)
    bands.push_back({begin, std::min(std::max(begin + 4, begin * 3 / 2), count - 1)});
  return bands;
}

std::array<FrameMatrix, 2> band_scatter(const SeamSpectra& spectra, Range band) {
  const Index size = spectra.frames;
  std::array scatter{FrameMatrix(size * size), FrameMatrix(size * size)};
  for (int part = 0; part < 2; ++part) {
    double* const sums = scatter.at(part).data();
    for (Index row = 0; row < spectra.rows; ++row) {
      for (Index k = band.begin; k < band.end; ++k) {
        const double* const z = spectra.at(part, row, k);
        for (Index i = 0; i < size; ++i) {
          const double factor = z[i];
          for (Index j = i; j < size; ++j) sums[i * size + j] += factor * z[j];
        }
      }
    }
  }
  return scatter;
}

/// How many of the rows are worth an independent one, as a share. Rows that show the same features
/// must not count as so many witnesses.
double independent_share(const SeamSpectra& spectra, Range band) {
  const Index size = band.size() * spectra.frames;
  double trace = 0;
  double squares = 0;
  for (Index a = 0; a < spectra.rows; ++a) {
    for (Index b = a; b < spectra.rows; ++b) {
      double sum = 0;
      for (int part = 0; part < 2; ++part) {
        const double* const one = spectra.at(part, a, band.begin);
        const double* const other = spectra.at(part, b, band.begin);
        for (Index i = 0; i < size; ++i) sum += one[i] * other[i];
      }
      if (a == b) trace += sum;
      squares += (a == b ? 1 : 2) * sum * sum;
    }
  }
  return squares > 0 ? trace * trace / squares / static_cast<double>(spectra.rows) : 0;
}

/// What one row says at one frequency k. With the centre moved by t, the log-likelihood is the real
/// part of `wave` exp(2 i k t), plus `bias` k t.
struct Testimony {
  Complex wave;
  double bias = 0;
};

Testimony weigh_spectrum(const FrameMatrix& weights, const double* real, const double* imaginary,
                         Index size) {
  std::array<double, 2 * most_frames> sums{};
  double* const by_real = sums.data();
  double* const by_imaginary = by_real + most_frames;
  for (Index i = 0; i < size; ++i) {
    const double* const row = &weights[i * size];
    for (Index j = 0; j < size; ++j) {
      by_real[j] += real[i] * row[j];
      by_imaginary[j] += imaginary[i] * row[j];
    }
  }
  double same = 0;
  double forth = 0;
  double back = 0;
  for (Index j = 0; j < size; ++j) {
    same += by_real[j] * real[j] - by_imaginary[j] * imaginary[j];
    forth += by_real[j] * imaginary[j];
    back += by_imaginary[j] * real[j];
  }
  return {Complex(same, forth + back) / 4.0, (back - forth) / 2};
}

/// Returns the move within `reach` that has the highest likelihood, to a few hundredths of a pixel.
double best_move(const SeamSpectra& spectra, const std::vector<Testimony>& all, double reach) {
  std::vector<Complex> waves(spectra.count);
  for (std::size_t i = 0; i < all.size(); ++i) waves[i % waves.size()] += all[i].wave;
  const auto likelihood = [&](double move) {
    const Complex turn = std::polar(1.0, 2 * spectra.step * move);
    Complex sum = 0;
    for (Index k = spectra.count - 1; k >= 0; --k) sum = sum * turn + waves[k];
    return sum.real();
  };
  double best = 0;
  double highest = likelihood(0);
  for (const auto& [step, span] : {std::pair(0.25, reach), std::pair(0.03125, 0.25)}) {
    const double middle = best;
    for (double move = middle - span; move <= middle + span; move += step) {
      if (const double value = likelihood(move); value > highest) {
        highest = value;
        best = move;
      }
    }
  }
  return best;
}

/// The first derivative of a log-likelihood by the centre, and the negative of the second.
struct Pull {
  double slope = 0;
  double curvature = 0;
};

/// Fits a line through the rows' own estimates. Returns the variance that their scatter about it
/// gives the centre, and sets the tilt.
double compare_rows(const std::vector<Pull>& rows, const Pull& all, MirrorFit& fit) {
  const auto count = static_cast<double>(rows.size());
  if (count < 4) return 0;
  double middle = 0;
  for (std::size_t i = 0; i < rows.size(); ++i)
    middle += rows[i].curvature * static_cast<double>(i) / all.curvature;
  const double move = all.slope / all.curvature;
  Pull tilt;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double lever = static_cast<double>(i) - middle;
    tilt.slope += (rows[i].slope - rows[i].curvature * move) * lever;
    tilt.curvature += rows[i].curvature * lever * lever;
  }
  const double per_row = tilt.curvature > 0 ? tilt.slope / tilt.curvature : 0;
  double squares = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double expected = move + per_row * (static_cast<double>(i) - middle);
    squares += std::pow(rows[i].slope - rows[i].curvature * expected, 2) * count / (count - 2);
  }
  if (per_row * tilt.slope > 25 * std::max(squares / all.curvature, 1.0))
    fit.tilt = per_row * count;
  return squares / (all.curvature * all.curvature);
}

/// Takes a step of Newton's method, and measures the error.
void finish_fit(const SeamSpectra& spectra, const std::vector<Testimony>& testimonies, double reach,
                MirrorFit& fit) {
  std::vector<Pull> rows(spectra.rows);
  Pull all;
  std::vector<Pull> frequencies(spectra.count);
  for (Index row = 0; row < spectra.rows; ++row) {
    for (Index k = 0; k < spectra.count; ++k) {
      const Testimony& one = testimonies[row * spectra.count + k];
      const double f = spectra.frequency(k);
      for (Pull* const pull : {&rows[row], &frequencies[k], &all}) {
        pull->slope += f * (one.bias - 2 * one.wave.imag());
        pull->curvature += 4 * f * f * one.wave.real();
      }
    }
  }
  fit.error = std::numeric_limits<double>::infinity();
  fit.tilt = 0;
  if (!(all.curvature > 0)) return;
  const double move = all.slope / all.curvature;
  double squares = 0;
  for (const Pull& one : frequencies) squares += std::pow(one.slope - one.curvature * move, 2);
  fit.centre += std::clamp(move, -reach, reach);
  // A fit that still moves is no surer than its last step.
  fit.error = std::sqrt(std::max({1 / all.curvature, squares / (all.curvature * all.curvature),
                                  compare_rows(rows, all, fit), move * move}));
}

}  // namespace

void improve_fit(const SeamRows& seams, MirrorFit& fit, double reach, FitGoal goal) {
  const auto last = static_cast<double>(seams.columns - 1);
  if (!(fit.centre >= least_overlap && fit.centre <= last - least_overlap)) {
    fit = {std::clamp(fit.centre, 0.0, last)};
    return;
  }
  const SeamSpectra spectra(seams, fit.centre);
  const FrameDistances distances(seams.angles);
  const std::vector<Range> bands = frequency_bands(spectra.count);
  std::vector<Testimony> testimonies(spectra.rows * spectra.count);
  fit.evidence = 0;
  for (std::size_t b = 0; b < bands.size(); ++b) {
    const Range band = bands[b];
    if (b == fit.traits.size()) fit.traits.push_back(b > 0 ? fit.traits.back() : BandTraits{});
    BandModel model(distances, spectra.frequency(band.begin + band.end - 1) * last / 4,
                    band_scatter(spectra, band), spectra.rows * band.size());
    const double mirrored = model.fit(fit.traits[b], true);
    if (fit.traits[b].logs[BandTraits::mismatch] == 0) continue;
    BandTraits unrelated = fit.traits[b];
    const double gain = (mirrored - model.fit(unrelated, false)) * independent_share(spectra, band);
    // Otherwise stripes that are a little symmetric by chance would hold the centre where it is.
    if (!(gain > chance_gain)) continue;
    fit.evidence += gain - chance_gain;
    BandWeights both = model.weights(fit.traits[b]);
    FrameMatrix& weights = goal == FitGoal::finish ? both.steady : both.match;
    for (double& weight : weights) weight *= std::min(gain / chance_gain - 1, 1.0);
    for (Index row = 0; row < spectra.rows; ++row) {
      for (Index k = band.begin; k < band.end; ++k) {
        testimonies[row * spectra.count + k] =
            weigh_spectrum(weights, spectra.at(0, row, k), spectra.at(1, row, k), spectra.frames);
      }
    }
  }
  if (goal == FitGoal::finish) {
    finish_fit(spectra, testimonies, reach, fit);
  } else {
    fit.centre += best_move(spectra, testimonies, reach);
  }
}

}  // namespace voxmill::tomography::centring
