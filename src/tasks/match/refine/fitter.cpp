#include "tasks/match/refine/fitter.h"

#include <map>
#include <numeric>

#include "tasks/match/boxes.h"
#include "tasks/match/kernels/weights.h"

namespace voxmill::matching {
namespace {

/// A smoothed template is this many samples across, which is coarse enough for the steps of a
/// survey.
constexpr double smooth_diameter = 18;

/// How many of a survey's poses are climbed on the smooth template, how many on the whole one, and
/// how many are kept.
struct Shortlist {
  std::size_t smooth;
  std::size_t fine;
  std::size_t finalists;
};

/// There is one for each Fitter::Effort.
constexpr std::array shortlists{Shortlist{0, 8, 1}, Shortlist{64, 16, 2}, Shortlist{200, 50, 8}};

Patch covering_ball(const Patch& mask) {
  std::map<Index, double> profile;
  for_each_radius(mask.shape, [&](Index i, Index squared) {
    profile[squared] = std::max(profile[squared], mask.values[i]);
  });
  if (!is_spherical(mask)) {
    double outer = 0;
    std::for_each(profile.rbegin(), profile.rend(),
                  [&](auto& shell) { shell.second = outer = std::max(outer, shell.second); });
  }
  Patch ball(mask.shape);
  for_each_radius(mask.shape, [&](Index i, Index squared) { ball.values[i] = profile[squared]; });
  return ball;
}

double reach_of(const Patch& mask) {
  Index farthest = 0;
  for_each_radius(mask.shape, [&](Index i, Index squared) {
    if (mask.values[i] > 0) farthest = std::max(farthest, squared);
  });
  return std::sqrt(static_cast<double>(farthest));
}

/// Keeps the best `count`, but not two that have climbed the same peak.
void keep_best(std::vector<Placement>& placements, std::size_t count, const PeakShape& peak_shape) {
  std::ranges::stable_sort(placements, std::greater(), &Placement::value);
  const double near = std::cos(peak_shape.stride / peak_shape.lever / 4);
  std::vector<Placement> kept;
  for (const Placement& next : placements) {
    const auto is_same = [&](const Placement& other) {
      return other.turn.nearness(next.turn) > near;
    };
    if (kept.size() < count && std::ranges::none_of(kept, is_same)) kept.push_back(next);
  }
  placements = std::move(kept);
}

}  // namespace

Fitter::Fitter(const Particle& particle, const Quaternions& orientations)
    : particle_(particle),
      poser_(particle.probe(), {.kernel = particle.shape(), .scoring = particle.scoring()}),
      ball_(covering_ball(particle.mask())),
      spacing_(std::max<Index>(1, std::lround(2 * particle.radius() / smooth_diameter))),
      most_shift_(most_shift(particle)),
      reach_(reach_of(ball_) + most_shift_ + 1),
      smoothing_(smooth_shape(particle.shape()),
                 [this](const Frequency& k) {
                   const double over =
                       2 * static_cast<double>(spacing_) * std::hypot(k[0], k[1], k[2]);
                   return 1 / (1 + std::pow(over, 8));
                 }),
      fine_(make_scale(body(), 1)),
      smooth_(make_scale(smoothed(body()), spacing_)),
      sweep_(smooth_.cloud, orientations, Neighbourhood(ball_, reach_), spacing_,
             ball_.is_plane()) {
  Kernels kernels;
  const Quaternions spread = point_group(ball_.is_plane() ? "C4" : "T");
  const Quaternion askew = ball_.is_plane() ? Quaternion{} : Quaternion::about(1, 2, 3, 1);
  for (const Quaternion& turn : spread)
    usual_size_ +=
        poser_.pose(rigid_map((askew * turn).matrix(), box_centre(particle.shape())), kernels) /
        static_cast<double>(spread.size());
}

/// The template less its background, weighted by the ratio of its mask to the covering ball.
Patch Fitter::body() const {
  Patch patch = particle_.density();
  const double usual = background(patch);
  for (std::size_t i = 0; i < patch.values.size(); ++i) {
    const double weight = particle_.mask().values[i];
    patch.values[i] = weight > 0 ? (patch.values[i] - usual) * weight / ball_.values[i] : 0;
  }
  return patch;
}

Patch Fitter::smoothed(Patch patch) const {
  smoothing_.apply(patch.view(), patch.view());
  for (std::size_t i = 0; i < patch.values.size(); ++i) {
    if (ball_.values[i] == 0) patch.values[i] = 0;
  }
  return patch;
}

Fitter::Scale Fitter::make_scale(const Patch& particle, Index spacing) const {
  Cloud cloud(particle, spacing);
  Patch own = particle;
  poser_.filter(own.view());
  const double mean = weighted_moments(own.values, particle_.mask().values).first;
  for (std::size_t i = 0; i < own.values.size(); ++i)
    own.values[i] = ball_.values[i] * (own.values[i] - mean);
  poser_.filter(own.view());
  const PeakShape peak_shape =
      PeakShape::of(cloud, Neighbourhood(own, reach_), static_cast<double>(spacing), most_shift_);
  return {std::move(cloud), peak_shape};
}

SiteWork Fitter::needs(std::string_view task, double fill) const {
  const Index voxels = product(smoothing_.shape());
  const Index side = Neighbourhood::side_for(reach_);
  const Index neighbourhood = side * side * (ball_.is_plane() ? 1 : side);
  return {task, std::ranges::max(particle_.shape()) / 2 + static_cast<Index>(most_shift_) + 3,
          particle_.shared_bytes() + 48 * voxels + sweep_.shared_bytes(),
          48 * voxels + 20 * neighbourhood + sweep_.thread_bytes() + mebibyte, fill};
}

View Fitter::box_at(const View& voxels, const Shape& at) const {
  Shape corner = at;
  for (const int axis : spatial_axes) corner[axis] -= particle_.shape()[axis] / 2;
  return voxels.sub(Grid{particle_.shape(), corner}.box({}));
}

Fitter::Site Fitter::site(const View& voxels, const Shape& at) const {
  Patch near(particle_.shape());
  copy(box_at(voxels, at), near.view());
  std::vector<double> weights = ball_.values;
  divide_by_sum(weights);
  const auto [mean, deviation] = weighted_moments(near.values, weights);
  const double scale = deviation * usual_size_ > 0 ? 1 / (deviation * usual_size_) : 0;
  for (std::size_t i = 0; i < weights.size(); ++i)
    near.values[i] = weights[i] * (near.values[i] - mean) * scale;
  poser_.filter(near.view());
  Neighbourhood fine(near, reach_);
  smoothing_.apply(near.view(), near.view());
  return {std::move(fine), Neighbourhood(near, reach_)};
}

double Fitter::correlation(const Site& site, const Placement& at) const {
  return site.fine.slope(fine_.cloud, at).value;
}

std::vector<Placement> Fitter::survey(const Site& site, std::span<const Placement> hints,
                                      Effort effort) const {
  const Shortlist& shortlist = shortlists.at(static_cast<std::size_t>(effort));
  std::vector<Placement> best;
  // The site may be the peak of a wrong orientation, a little beside the particle.
  if (shortlist.smooth > 0) best = sweep_.run(smooth_.cloud, site.smooth);
  const auto advance = [&](const Neighbourhood& neighbourhood, const Scale& scale, int calls) {
    for (Placement& at : best)
      at = climb([&](const Placement& p) { return neighbourhood.slope(scale.cloud, p); }, at,
                 scale.peak_shape, calls);
  };
  keep_best(best, shortlist.smooth, smooth_.peak_shape);
  best.insert(best.end(), hints.begin(), hints.end());
  advance(site.smooth, smooth_, 5);
  keep_best(best, shortlist.fine, smooth_.peak_shape);
  advance(site.fine, fine_, 3);
  keep_best(best, shortlist.finalists, fine_.peak_shape);
  advance(site.fine, fine_, 4);
  keep_best(best, shortlist.finalists, fine_.peak_shape);
  return best;
}

void Fitter::pose(const Rotation& rotation, Kernels& kernels) const {
  poser_.pose(rigid_map(rotation, box_centre(particle_.shape())), kernels);
}

double Fitter::score(const Kernels& kernels, const View& voxels, const Shape& at) const {
  const View box = box_at(voxels, at).moved_to({});
  const Index width = box.box.extent(axis_x);
  // A value near the mean is subtracted, so that an offset costs no digits.
  const double centre = *reinterpret_cast<const double*>(voxels.at(at));
  const double* values = kernels[0].data();
  const double* weights = kernels[1].data();
  // Each column has its own sums, so that no addition waits for the one before.
  std::vector<double> columns(3 * width);
  const std::span products = std::span(columns).first(width);
  const std::span sums = std::span(columns).subspan(width, width);
  const std::span all_squares = std::span(columns).last(width);
  for_each_row(box.box, [&](const Shape& row) {
    const auto* const f = reinterpret_cast<const double*>(box.at(row));
    for (Index x = 0; x < width; ++x) {
      const double value = f[x] - centre;
      const double weighted = weights[x] * value;
      products[x] += values[x] * value;
      sums[x] += weighted;
      all_squares[x] += weighted * value;
    }
    values += width;
    weights += width;
  });
  const auto total = [](std::span<const double> parts) {
    return std::accumulate(parts.begin(), parts.end(), 0.0);
  };
  const double product = total(products);
  const double sum = total(sums);
  const double squares = total(all_squares);
  const double variance = squares - sum * sum;
  return variance > 1e-12 * squares ? std::clamp(product / std::sqrt(variance), -1.0, 1.0) : 0;
}

/// Returns the exact score. Its gradient is that of the plain correlation with the fit's residual.
Slope Fitter::exact_slope(const View& voxels, const Shape& at, const Placement& placement,
                          Kernels& kernels) const {
  const double size = poser_.pose(
      rigid_map(placement.turn.matrix(), box_centre(particle_.shape()), placement.shift), kernels);
  const double exact = score(kernels, voxels, at);
  if (exact == 0) return {};
  Patch rest(particle_.shape());
  copy(box_at(voxels, at), rest.view());
  const auto [mean, deviation] = weighted_moments(rest.values, kernels[1]);
  for (std::size_t i = 0; i < rest.values.size(); ++i)
    rest.values[i] =
        (kernels[1][i] * (rest.values[i] - mean) / deviation - exact * kernels[0][i]) / size;
  poser_.filter(rest.view());
  return {exact, Neighbourhood(rest, reach_).slope(fine_.cloud, placement).gradient};
}

Placement Fitter::refine(const View& voxels, const Shape& at, const Placement& start) const {
  const Site near = site(voxels, at);
  const auto on_fine = [&](const Placement& p) { return near.fine.slope(fine_.cloud, p); };
  const auto on_smooth = [&](const Placement& p) { return near.smooth.slope(smooth_.cloud, p); };
  const Placement direct = climb(on_fine, start, fine_.peak_shape, 12);
  const Placement wide =
      climb(on_fine, climb(on_smooth, start, smooth_.peak_shape, 10), fine_.peak_shape, 12);
  Placement best = direct.value >= wide.value ? direct : wide;

  // The mask is moved by whole voxels.
  Shape centre = at;
  Point steps{};
  for (int i = 0; i < 3; ++i) {
    steps.at(i) = std::round(best.shift.at(i));
    centre.at(axis_x - i) += static_cast<Index>(steps.at(i));
    best.shift.at(i) -= steps.at(i);
  }
  PeakShape peak_shape = fine_.peak_shape;
  peak_shape.most_shift = 2;
  Kernels kernels;
  best = climb([&](const Placement& p) { return exact_slope(voxels, centre, p, kernels); }, best,
               peak_shape, 8);
  for (int i = 0; i < 3; ++i) best.shift.at(i) += steps.at(i);
  poser_.pose(rigid_map(start.turn.matrix(), box_centre(particle_.shape()), start.shift), kernels);
  const Placement unmoved{start.turn, start.shift, score(kernels, voxels, at)};
  return unmoved.value > best.value ? unmoved : best;
}

}  // namespace voxmill::matching
