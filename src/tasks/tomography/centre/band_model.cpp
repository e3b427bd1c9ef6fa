#include "tasks/tomography/centre/band_model.h"

#include <cmath>
#include <map>
#include <numeric>

namespace voxmill::tomography::centring {
namespace {

constexpr std::array<int, 4> lowest_logs{-8, -12, -12, -7};
constexpr std::array<int, 4> highest_logs{4, 5, 5, 0};

/// Gaussian elimination of a positive definite matrix, of which only the upper half is used. It
/// does the same to the rows of `lower`, a lower triangle. The pivots stay on the diagonal.
void eliminate(FrameMatrix& matrix, FrameMatrix& lower, Index size) {
  for (Index j = 0; j < size; ++j) {
    const double* const pivot_row = &matrix[j * size];
    const double* const pivot_lower = &lower[j * size];
    const double reciprocal = 1 / pivot_row[j];
    for (Index i = j + 1; i < size; ++i) {
      const double factor = pivot_row[i] * reciprocal;
      double* const row = &matrix[i * size];
      double* const row_lower = &lower[i * size];
      for (Index k = i; k < size; ++k) row[k] -= factor * pivot_row[k];
      for (Index k = 0; k <= j; ++k) row_lower[k] -= factor * pivot_lower[k];
    }
  }
}

FrameMatrix cholesky_root(FrameMatrix matrix, Index size) {
  double trace = 0;
  for (Index i = 0; i < size; ++i) trace += matrix[i * size + i];
  // With fewer samples than projections, the scatter alone is singular.
  for (Index i = 0; i < size; ++i) matrix[i * size + i] += 1e-12 * trace + 1e-100;
  FrameMatrix root(matrix.size());
  eliminate(matrix, root, size);
  for (Index j = 0; j < size; ++j) {
    const double scale = 1 / std::sqrt(matrix[j * size + j]);
    for (Index i = j; i < size; ++i) root[i * size + j] = matrix[j * size + i] * scale;
  }
  return root;
}

FrameMatrix matrix_product(const FrameMatrix& a, const FrameMatrix& b, Index size) {
  FrameMatrix result(a.size());
  for (Index i = 0; i < size; ++i) {
    double* const row = &result[i * size];
    for (Index j = 0; j < size; ++j) {
      const double factor = a[i * size + j];
      const double* const other = &b[j * size];
      for (Index k = 0; k < size; ++k) row[k] += factor * other[k];
    }
  }
  return result;
}

FrameMatrix matrix_inverse(FrameMatrix matrix, Index size) {
  FrameMatrix lower(matrix.size());
  for (Index i = 0; i < size; ++i) lower[i * size + i] = 1;
  eliminate(matrix, lower, size);
  FrameMatrix upper(matrix.size());
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j <= i; ++j) upper[j * size + i] = lower[i * size + j] / matrix[i * size + i];
  }
  return matrix_product(upper, lower, size);
}

double sum_of_products(const FrameMatrix& a, const FrameMatrix& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

FrameDistances::FrameDistances(std::span<const double> radians) : frames(std::ssize(radians)) {
  for (const double first : radians) {
    for (const double second : radians) {
      direct.push_back(2 - 2 * std::cos(first - second));
      mirrored.push_back(2 + 2 * std::cos(first - second));
      drift.push_back(std::sin(first - second) * std::cos(second - radians[0]));
    }
  }
}

BandModel::BandModel(const FrameDistances& distances, double phase_speed,
                     const std::array<FrameMatrix, 2>& scatter, Index samples)
    : distances_(distances),
      phase_speed_(phase_speed),
      roots_{cholesky_root(scatter[0], distances.frames),
             cholesky_root(scatter[1], distances.frames)},
      samples_(samples),
      direct_(distances.direct.size()),
      mirrored_(distances.direct.size()) {}

FrameMatrix BandModel::covariance(const BandTraits& traits, int part) {
  const Index size = distances_.frames;
  if (speed_ != traits.logs[BandTraits::speed]) {
    speed_ = traits.logs[BandTraits::speed];
    const double decay = phase_speed_ * phase_speed_ * std::exp(speed_) / 8;
    // Tiny correlations become 0, since their products would be slow subnormal numbers.
    const auto correlation = [decay](double chord) {
      return decay * chord < 30 ? std::exp(-decay * chord) : 0;
    };
    for (Index i = 0; i < size; ++i) {
      for (Index j = i; j < size; ++j) {
        direct_[i * size + j] = direct_[j * size + i] =
            correlation(distances_.direct[i * size + j]);
        mirrored_[i * size + j] = mirrored_[j * size + i] =
            correlation(distances_.mirrored[i * size + j]);
      }
    }
  }
  const double repeated = (part == 0 ? 1 : -1) * (1 - std::exp(traits.logs[BandTraits::mismatch]));
  const double stripes = std::exp(traits.logs[BandTraits::stripes]);
  const double noise = std::exp(traits.logs[BandTraits::noise]);
  FrameMatrix result(direct_.size());
  for (Index i = 0; i < size; ++i) {
    double* const row = &result[i * size];
    const double* const direct = &direct_[i * size];
    const double* const mirrored = &mirrored_[i * size];
    for (Index j = i; j < size; ++j) row[j] = direct[j] + repeated * mirrored[j] + stripes;
    row[i] += noise;
  }
  return result;
}

BandModel::Fitness BandModel::fitness(const BandTraits& traits) {
  const Index size = distances_.frames;
  double log_determinant = 0;
  double squares = 0;
  for (int part = 0; part < 2; ++part) {
    FrameMatrix matrix = covariance(traits, part);
    FrameMatrix whitened = roots_.at(part);
    eliminate(matrix, whitened, size);
    // No pivot is below the least noise or above the sum of all powers, so this cannot overflow.
    double determinant = 1;
    for (Index i = 0; i < size; ++i) {
      const double* const row = &whitened[i * size];
      determinant *= matrix[i * size + i];
      squares += std::inner_product(row, row + i + 1, row, 0.0) / matrix[i * size + i];
    }
    log_determinant += std::log(determinant);
  }
  const auto samples = static_cast<double>(samples_);
  const double power = squares / (2 * static_cast<double>(size) * samples);
  return {-samples * (static_cast<double>(size) * std::log(power) + log_determinant / 2), power};
}

double BandModel::fit(BandTraits& traits, bool mirrors) {
  if (!mirrors) traits.logs[BandTraits::mismatch] = 0;
  std::map<std::array<int, 4>, double> tried;
  const auto rate = [&](const BandTraits& trial) {
    const auto [place, is_new] = tried.try_emplace(trial.logs);
    if (is_new) place->second = fitness(trial).log_likelihood;
    return place->second;
  };
  double best = rate(traits);
  const auto improves = [&](int part, int step) {
    BandTraits trial = traits;
    trial.logs.at(part) =
        std::clamp(trial.logs.at(part) + step, lowest_logs.at(part), highest_logs.at(part));
    if (!(rate(trial) > best + 0.05)) return false;
    best = rate(trial);
    traits = trial;
    return true;
  };
  // The long step crosses the flat ground where a part is too weak to matter.
  for (const int step : {6, 2, 1}) {
    for (bool moved = true; moved;) {
      moved = false;
      for (int part = 0; part < (mirrors ? 4 : 3); ++part) {
        if (improves(part, step) || improves(part, -step)) moved = true;
      }
    }
  }
  return best;
}

BandWeights BandModel::weights(const BandTraits& traits) {
  const Index size = distances_.frames;
  const double power = fitness(traits).power;
  const FrameMatrix real = matrix_inverse(covariance(traits, 0), size);
  const FrameMatrix imaginary = matrix_inverse(covariance(traits, 1), size);
  // A common motion of the features correlates real with imaginary parts in this way.
  const double repeated = 1 - std::exp(traits.logs[BandTraits::mismatch]);
  FrameMatrix motion(real.size());
  FrameMatrix match(real.size());
  for (std::size_t i = 0; i < real.size(); ++i) {
    motion[i] = (direct_[i] - repeated * mirrored_[i]) * distances_.drift[i];
    match[i] = (imaginary[i] - real[i]) / power;
  }
  FrameMatrix steady = matrix_product(matrix_product(real, motion, size), imaginary, size);
  const double known = sum_of_products(steady, motion);
  const double share = known > 0 ? sum_of_products(match, motion) / known : 0;
  for (std::size_t i = 0; i < real.size(); ++i) steady[i] = match[i] - share * steady[i];
  return {std::move(match), std::move(steady)};
}

}  // namespace voxmill::tomography::centring
