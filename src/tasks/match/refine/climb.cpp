#include "tasks/match/refine/climb.h"

#include <numeric>

namespace voxmill::matching {
namespace {

/// A shift and a turn, both in voxels of movement.
using Move = std::array<double, 6>;

double dot(const Move& a, const Move& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Placement moved(Placement at, const Move& move, const PeakShape& peak_shape) {
  const Rotation r = at.turn.matrix();
  for (std::size_t i = 0; i < 9; ++i) at.shift.at(i / 3) += r.at(i) * move.at(i % 3);
  const double far = std::hypot(at.shift[0], at.shift[1], at.shift[2]) / peak_shape.most_shift;
  for (double& part : at.shift) part /= std::max(far, 1.0);
  if (const double arc = std::hypot(move[3], move[4], move[5]); arc > 0)
    at.turn = (at.turn * Quaternion::about(move[3], move[4], move[5], arc / peak_shape.lever))
                  .normalized();
  return at;
}

}  // namespace

Cloud::Cloud(const Patch& particle, Index spacing) {
  struct Sample {
    float x;
    float y;
    float z;
    float weight;
  };
  std::vector<Sample> samples;
  double energy = 0;
  const double* value = particle.values.data();
  for_each_position(Box::of(particle.shape), [&](Shape at) {
    const double weight = *value++;
    for (int axis = 0; axis < rank; ++axis) {
      at[axis] -= particle.shape[axis] / 2;
      if (at[axis] % spacing != 0) return;
    }
    samples.push_back({static_cast<float>(at[axis_x]), static_cast<float>(at[axis_y]),
                       static_cast<float>(at[axis_z]), static_cast<float>(weight)});
    energy += weight * weight;
  });
  std::vector<float> sizes;
  for (const Sample& sample : samples) sizes.push_back(std::abs(sample.weight));
  std::ranges::sort(sizes);
  auto least = sizes.begin();
  for (double left = energy / 100; least + 1 != sizes.end() && left >= *least * *least; ++least)
    left -= *least * *least;
  std::erase_if(samples, [&](const Sample& sample) { return std::abs(sample.weight) < *least; });
  samples.resize(round_up(std::ssize(samples), Points::block));
  double moment = 0;
  for (const auto& [x, y, z, weight] : samples) {
    points.x.push_back(x);
    points.y.push_back(y);
    points.z.push_back(z);
    points.weight.push_back(weight);
    moment += weight * weight * (x * x + y * y + z * z);
  }
  if (energy > 0)
    lever = std::max(1.0, std::sqrt(moment / energy * (particle.is_plane() ? 1 : 2.0 / 3)));
}

Neighbourhood::Neighbourhood(const Patch& voxels, double reach)
    : side_(side_for(reach)), plane_(voxels.is_plane() ? 0 : side_ * side_) {
  const Patch framed = reframe(voxels, {1, 1, voxels.is_plane() ? 1 : side_, side_, side_}, 0);
  values_.assign(framed.values.begin(), framed.values.end());
}

Slope Neighbourhood::slope(const Cloud& cloud, const Placement& at) const {
  const Rotation exact = at.turn.matrix();
  std::array<float, 9> r{};
  std::ranges::copy(exact, r.begin());
  const double middle = static_cast<double>(side_ - 1) / 2;
  std::array<float, 3> centre{};
  for (std::size_t i = 0; i < 3; ++i) centre.at(i) = static_cast<float>(middle + at.shift.at(i));
  const auto sums = sum_slopes(
      cloud.points,
      {values_.data(), static_cast<std::int32_t>(side_), static_cast<std::int32_t>(plane_)}, r,
      centre);
  Slope slope{sums[0]};
  for (std::size_t i = 0; i < 9; ++i) {
    slope.gradient.at(i % 3) += exact.at(i) * sums.at(1 + i / 3);
    slope.gradient.at(3 + i % 3) += exact.at(i) * sums.at(4 + i / 3);
  }
  return slope;
}

std::vector<std::int32_t> Neighbourhood::places(const Cloud& cloud, const Quaternion& turn) const {
  const Rotation r = turn.matrix();
  const double middle = static_cast<double>(side_) / 2;  // half a voxel more, to round
  std::vector<std::int32_t> places;
  const Points& p = cloud.points;
  places.reserve(p.x.size());
  for (std::size_t n = 0; n < p.x.size(); ++n) {
    const auto along = [&](int i) {
      return static_cast<Index>(middle + r[3 * i] * p.x[n] + r[3 * i + 1] * p.y[n] +
                                r[3 * i + 2] * p.z[n]);
    };
    places.push_back(static_cast<std::int32_t>(along(2) * plane_ + along(1) * side_ + along(0)));
  }
  return places;
}

std::vector<PointRow> Neighbourhood::rows(std::span<const std::int32_t> places,
                                          std::span<const Point> shifts) const {
  std::vector<Index> offsets;
  for (const auto& [x, y, z] : shifts)
    offsets.push_back(std::lround(z) * plane_ + std::lround(y) * side_ + std::lround(x));
  std::vector<PointRow> rows(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    for (std::size_t k = 0; k < offsets.size(); ++k)
      rows[i].values[k] = values_[places[i] + offsets[k]];
  }
  return rows;
}

Sweep::Sweep(const Cloud& cloud, Quaternions orientations, const Neighbourhood& any, Index spacing,
             bool planar)
    : orientations_(std::move(orientations)), shifts_(1) {
  const auto far = static_cast<double>(spacing);
  const double half = std::ceil(far / 2);
  for (int side = 0; side < (planar ? 4 : 6); ++side)
    shifts_.emplace_back().at(side / 2) = side % 2 == 0 ? -far : far;
  for (unsigned corner = 0; corner < (planar ? 4U : 8U); ++corner) {
    const auto along = [&](unsigned bit) { return (corner & bit) == 0 ? -half : half; };
    shifts_.push_back({along(1), along(2), planar ? 0 : along(4)});
  }
  std::vector<std::int32_t> row_of;  // It has each place's row plus 1, or 0.
  for (const Quaternion& turn : orientations_) {
    for (std::int32_t& place : rows_.emplace_back(any.places(cloud, turn))) {
      if (place >= std::ssize(row_of)) row_of.resize(place + 1);
      if (row_of[place] == 0) {
        touched_.push_back(place);
        row_of[place] = static_cast<std::int32_t>(touched_.size());
      }
      place = row_of[place] - 1;
    }
  }
}

std::vector<Placement> Sweep::run(const Cloud& cloud, const Neighbourhood& neighbourhood) const {
  const std::vector<PointRow> table = neighbourhood.rows(touched_, shifts_);
  std::vector<Placement> placements;
  placements.reserve(rows_.size());
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    const PointRow sums = sum_rows(cloud.points, table, rows_[i]);
    const std::span tried = std::span(sums.values).first(shifts_.size());
    const auto best = std::ranges::max_element(tried);
    placements.push_back({orientations_[i], shifts_[best - tried.begin()], *best});
  }
  return placements;
}

Index Sweep::shared_bytes() const {
  return rows_.empty() ? 0 : 4 * std::ssize(rows_) * std::ssize(rows_[0]);
}

Index Sweep::thread_bytes() const {
  return std::ssize(touched_) * Index{sizeof(PointRow)} +
         2 * std::ssize(rows_) * Index{sizeof(Placement)};
}

PeakShape PeakShape::of(const Cloud& cloud, const Neighbourhood& own, double stride,
                        double most_shift) {
  PeakShape peak_shape{cloud.lever, {0, 0}, stride, std::max(most_shift, stride)};
  const double top = own.slope(cloud, {}).value;
  // A shift along x and along y, and a turn about z, are what a plane has too.
  for (const int axis : {0, 1, 5}) {
    for (const double step : {-stride, stride}) {
      Move move{};
      move.at(axis) = step;
      const double fall = 1 - own.slope(cloud, moved({}, move, peak_shape)).value / top;
      peak_shape.curvature.at(axis / 3) += fall / (stride * stride) / (axis < 3 ? 2 : 1);
    }
  }
  peak_shape.curvature[0] = std::fmax(peak_shape.curvature[0], 1e-3);
  peak_shape.curvature[1] = std::fmax(peak_shape.curvature[1], peak_shape.curvature[0] / 5);
  return peak_shape;
}

Placement climb(const std::function<Slope(const Placement&)>& slope, Placement start,
                const PeakShape& peak_shape, int calls) {
  const auto measure = [&](Placement& at) {
    Slope found = slope(at);
    at.value = found.value;
    for (int i = 3; i < 6; ++i) found.gradient.at(i) /= peak_shape.lever;
    return found.gradient;
  };
  Move gradient = measure(start);
  std::array<Move, 6> inverse{};  // This estimates the inverse of the curvature.
  for (int i = 0; i < 6; ++i)
    inverse.at(i).at(i) = 1 / (peak_shape.curvature.at(i / 3) * std::abs(start.value));
  const auto times_inverse = [&](const Move& vector) {
    Move product{};
    for (int i = 0; i < 6; ++i) product.at(i) = dot(inverse.at(i), vector);
    return product;
  };
  double trust = peak_shape.stride;
  while (--calls > 0) {
    Move step = times_inverse(gradient);
    const double length = std::sqrt(dot(step, step));
    if (!(std::min(length, trust) > 0.004 * peak_shape.stride) || std::isinf(length)) break;
    for (double& part : step) part *= std::min(1.0, trust / length);
    Placement next = moved(start, step, peak_shape);
    const Move there = measure(next);
    Move fall{};
    for (int i = 0; i < 6; ++i) fall.at(i) = gradient.at(i) - there.at(i);
    if (const double bend = dot(fall, step); bend > 0.1 * dot(gradient, step)) {
      const Move guess = times_inverse(fall);
      const double scale = (1 + dot(fall, guess) / bend) / bend;
      for (int i = 0; i < 6; ++i) {
        for (int j = 0; j < 6; ++j)
          inverse[i][j] +=
              scale * step[i] * step[j] - (guess[i] * step[j] + step[i] * guess[j]) / bend;
      }
    } else {
      for (Move& row : inverse)
        std::ranges::transform(row, row.begin(), [](double x) { return 2 * x; });
    }
    if (next.value > start.value) {
      start = next;
      gradient = there;
    } else {
      trust = std::min(length, trust) / 2;
    }
  }
  return start;
}

}  // namespace voxmill::matching
