#pragma once

#include <cmath>
#include <numeric>
#include <vector>

namespace voxmill::matching {

/// The mean and the deviation under weights whose sum is 1.
inline std::pair<double, double> weighted_moments(const std::vector<double>& values,
                                                  const std::vector<double>& weights) {
  const double mean = std::transform_reduce(values.begin(), values.end(), weights.begin(), 0.0);
  const auto square = [mean](double value, double weight) {
    return weight * (value - mean) * (value - mean);
  };
  return {mean, std::sqrt(std::transform_reduce(values.begin(), values.end(), weights.begin(), 0.0,
                                                std::plus(), square))};
}

inline void divide_by_sum(std::vector<double>& weights) {
  const double sum = std::reduce(weights.begin(), weights.end());
  const double share = sum > 0 ? 1 / sum : 0;
  for (double& weight : weights) weight *= share;
}

}  // namespace voxmill::matching
