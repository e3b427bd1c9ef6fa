#include "tasks/match/picks/picking.h"

#include <map>

#include "base/error.h"
#include "tasks/match/boxes.h"
#include "tasks/match/rotations/quaternion.h"
#include "tasks/match/search/gaps.h"

namespace voxmill::matching {
namespace {

struct Peak {
  float score = 0;
  float rotation = 0;
  Index place = 0;               ///< The voxel's index in C order. Of equal scores the first wins.
  std::array<float, 3> shift{};  ///< From the voxel to the top of a parabola, along z, y, x.
};

bool is_better(const Peak& a, const Peak& b) {
  return a.score != b.score ? a.score > b.score : a.place < b.place;
}

/// Returns a bound on the factor by which noise scores higher near an edge. There the mask covers
/// some voxels twice, as the tomogram is mirrored.
double edge_factor(const Shape& at, const Shape& shape, double radius) {
  double variance = 1;
  for (const int axis : spatial_axes) {
    for (const Index distance : {at[axis], shape[axis] - 1 - at[axis]}) {
      const double depth = static_cast<double>(distance) / radius;
      // Twice the share of a sphere that lies beyond the edge.
      if (shape[axis] > 1 && depth < 1) variance *= 1 + (1 - depth) * (1 - depth) * (2 + depth) / 2;
    }
  }
  return std::sqrt(variance);
}

/// Finds the best local maxima, a block of the maps at a time.
class PeakFinder {
 public:
  /// With `by_noise`, `least` is raised near edges and gaps, where noise scores higher.
  PeakFinder(const MatchMaps& maps, const MatchRecord& record, const Box& region, double least,
             bool by_noise, Context& context)
      : maps_(maps),
        record_(record),
        region_(region),
        least_(least),
        by_noise_(by_noise),
        context_(context),
        reading_(quiet_context(context, std::max(maps.scores.reading_bytes(context),
                                                 maps.indices.reading_bytes(context)))) {}

  /// Returns at most `most` peaks, the best first.
  std::vector<Peak> find(std::size_t most) {
    std::vector<Peak> heap;
    const Grid grid{{1, 1, 32, 32, 512}, region_.begin};
    const Box blocks = grid.cells(region_);
    const Box all = Box::of(maps_.scores.shape());
    const Buffer memory(2 * product({1, 1, 34, 34, 514}) * Index{sizeof(float)});
    for_each_position(blocks, [&](const Shape& index) {
      context_.progress("picking", blocks.offset(index) * 4 * product(grid.cell),
                        blocks.size() * 4 * product(grid.cell));
      const Box block = intersect(grid.box(index), region_);
      const View scores = View::dense(memory.bytes().data(), DType::float32,
                                      intersect(widened(block, 1, all.shape()), all));
      const View indices =
          View::dense(scores.data + scores.byte_count(), DType::float32, scores.box);
      maps_.scores.read(scores, reading_);
      bool has_indices = false;
      for_each_row(block, [&](Shape at) {
        for (const float* score = value(scores, at); at[axis_x] < block.end[axis_x];
             ++at[axis_x], ++score) {
          if (!(*score >= least_) || (heap.size() == most && *score < heap[0].score)) continue;
          if (!std::exchange(has_indices, true)) maps_.indices.read(indices, reading_);
          if (!is_peak(scores, indices, at)) continue;
          if (by_noise_ && !passes_local_noise(*score, at)) continue;
          heap.push_back(peak_at(scores, indices, at));
          std::ranges::push_heap(heap, is_better);
          if (heap.size() <= most) continue;
          std::ranges::pop_heap(heap, is_better);
          heap.pop_back();
        }
      });
    });
    context_.progress("picking", 4 * region_.size(), 4 * region_.size());
    std::ranges::sort_heap(heap, is_better);
    return heap;
  }

 private:
  static const float* value(const View& view, const Shape& at) {
    return reinterpret_cast<const float*>(view.at(at));
  }

  bool passes_local_noise(double score, const Shape& at) {
    const double least = least_ * edge_factor(at, maps_.scores.shape(), record_.mask_radius);
    if (score < least || !maps_.compared) return score >= least;
    // The search's sigma holds for a voxel with the mean variance from gaps.
    const double variance = gap_variance_at(*maps_.compared, at, record_.mask_radius, reading_);
    return score >= least * std::sqrt(variance / record_.gap_variance.value_or(1));
  }

  /// Of neighbours with equal scores, only the first counts as a peak.
  static bool is_peak(const View& scores, const View& indices, const Shape& at) {
    const float* const centre = value(scores, at);
    if (*centre == 0 || !(*value(indices, at) >= 0)) return false;
    const Box around = intersect(cube_round(at, 1), scores.box);
    for (Shape other = around.begin; other[axis_z] < around.end[axis_z]; ++other[axis_z]) {
      for (other[axis_y] = around.begin[axis_y]; other[axis_y] < around.end[axis_y];
           ++other[axis_y]) {
        for (other[axis_x] = around.begin[axis_x]; other[axis_x] < around.end[axis_x];
             ++other[axis_x]) {
          const float* const score = value(scores, other);
          if ((*score > *centre || (*score == *centre && score < centre)) &&
              *value(indices, other) >= 0)
            return false;
        }
      }
    }
    return true;
  }

  Peak peak_at(const View& scores, const View& indices, const Shape& at) const {
    Peak peak{*value(scores, at), *value(indices, at), Box::of(maps_.scores.shape()).offset(at)};
    for (const int axis : spatial_axes) {
      Shape before = at;
      Shape after = at;
      if (--before[axis] < scores.box.begin[axis] || ++after[axis] >= scores.box.end[axis])
        continue;
      if (*value(indices, before) < 0 || *value(indices, after) < 0) continue;
      const double rise = double{peak.score} - *value(scores, before);
      const double fall = double{peak.score} - *value(scores, after);
      // The shift stays below a half, so that a position always rounds to its voxel.
      if (rise + fall > 0)
        peak.shift[axis - axis_z] =
            static_cast<float>(std::clamp((rise - fall) / (2 * (rise + fall)), -0.499, 0.499));
    }
    return peak;
  }

  const MatchMaps& maps_;
  const MatchRecord& record_;
  Box region_;
  double least_;
  bool by_noise_;
  Context& context_;
  Context reading_;
};

/// Voxels, sorted into cells so that those within `reach` of another are found quickly.
class Neighbours {
 public:
  explicit Neighbours(double reach)
      : side_(static_cast<Index>(std::clamp(std::ceil(reach), 1.0, 1e9))) {}

  void add(const Shape& at) { cells_.emplace(cell_of(at), at); }

  /// Returns the distance to the nearest voxel if one is within reach, and otherwise a greater one.
  double nearest(const Shape& at) const {
    double least = std::numeric_limits<double>::infinity();
    for_each_position(cube_round(cell_of(at), 1), [&](const Shape& near) {
      for (auto [other, end] = cells_.equal_range(near); other != end; ++other) {
        const auto along = [&, from = other->second](int axis) {
          return static_cast<double>(from[axis] - at[axis]);
        };
        least = std::min(least, std::hypot(along(axis_z), along(axis_y), along(axis_x)));
      }
    });
    return least;
  }

 private:
  Shape cell_of(const Shape& at) const {
    return {0, 0, at[axis_z] / side_, at[axis_y] / side_, at[axis_x] / side_};
  }

  Index side_;
  std::multimap<Shape, Shape> cells_;
};

/// Takes peaks in order, but none that is nearer than `distance` to one that was taken.
std::vector<Peak> thin_out(const std::vector<Peak>& peaks, const Box& all, double distance,
                           std::size_t most) {
  Neighbours neighbours(distance);
  std::vector<Peak> taken;
  for (const Peak& peak : peaks) {
    if (taken.size() == most) break;
    const Shape at = all.position(peak.place);
    if (neighbours.nearest(at) < distance * (1 - 1e-9)) continue;
    neighbours.add(at);
    taken.push_back(peak);
  }
  return taken;
}

/// Finds the peaks that lie within `diameter` of one that scores twice as high, and returns those
/// distances. The peaks must be sorted, the best first.
std::vector<double> side_lobes(const std::vector<Peak>& peaks, const Box& all, double diameter) {
  Neighbours stronger(diameter);
  std::vector<double> gaps;
  auto next = peaks.begin();
  for (const Peak& peak : peaks) {
    if (peak.score <= 0) break;
    for (; next != peaks.end() && next->score >= 2 * peak.score; ++next)
      stronger.add(all.position(next->place));
    if (const double gap = stronger.nearest(all.position(peak.place)); gap < diameter)
      gaps.push_back(gap);
  }
  return gaps;
}

/// Warns if many picks may be side lobes. `taken` is what `thin_out` has left of `peaks`.
void note_side_lobes(const std::vector<Peak>& peaks, const std::vector<Peak>& taken,
                     const MatchRecord& record, const Context& context) {
  const Box all = Box::of(record.shape);
  const double diameter = 2 * record.mask_radius;
  std::vector<double> gaps = side_lobes(taken, all, diameter);
  const Index count = std::ssize(gaps);
  if (count < 3 || 3 * count < std::ssize(taken)) return;
  // A dropped side lobe may have hidden another farther out, so the distance grows until none is
  // left.
  double length = 0;
  while (!gaps.empty()) {
    length = (std::ranges::max(gaps) + 0.1) * record.length_per_voxel();
    if (length > 10) length = std::ceil(length);
    const double distance = length / record.length_per_voxel();
    gaps = side_lobes(thin_out(peaks, all, distance, peaks.size()), all, diameter);
  }
  context.warn(
      "side_lobes",
      "{} of the {} picks of {} lie within the mask's diameter of one that scores at least "
      "twice as high, and may be its side lobes. To drop them, pick with "
      "`min_distance={:.6g}`, if no two particles are nearer than that.",
      count, taken.size(), record.name, length);
}

}  // namespace

void check_picking(const PickOptions& options) {
  if ((options.count ? 1 : 0) + (options.false_alarms ? 1 : 0) + (options.min_score ? 1 : 0) > 1) {
    fail(ErrorKind::invalid_argument,
         "pick by a count, by false alarms or by a least score, but by only one of them.");
  }
  if (options.count.value_or(0) < 0)
    fail(ErrorKind::invalid_argument, "the count cannot be negative.");
  if (!(options.false_alarms.value_or(1) > 0))
    fail(ErrorKind::invalid_argument, "the number of false alarms must be positive.");
  if (std::isnan(options.min_score.value_or(0)))
    fail(ErrorKind::invalid_argument, "the least score must be a number.");
  if (!(options.min_distance.value_or(0) >= 0 && options.border >= 0)) {
    fail(ErrorKind::invalid_argument, "the least distance and the border must be 0 or more.");
  }
}

double cut_off(const SearchTotals& totals, double false_alarms) {
  const double chance =
      false_alarms / static_cast<double>(totals.voxels) / static_cast<double>(totals.trials);
  double low = 0;
  double high = 40;
  for (int round = 0; round < 64; ++round) {
    const double middle = (low + high) / 2;
    (std::erfc(middle / std::numbers::sqrt2) / 2 > chance ? low : high) = middle;
  }
  return totals.sigma * high;
}

std::vector<Pick> pick_peaks(const MatchMaps& maps, const MatchRecord& record,
                             const std::vector<Rotation>& rotations, const PickOptions& options,
                             Context& context) {
  check_picking(options);
  double least = options.min_score.value_or(-std::numeric_limits<double>::infinity());
  const bool by_noise = !options.count && !options.min_score;
  if (by_noise) {
    const double false_alarms = options.false_alarms.value_or(1);
    least =
        std::max<double>(cut_off(record.totals, false_alarms), std::numeric_limits<float>::min());
    context.note("cut_off", "the cut-off for {} false alarm{} is a score of {:.4g}.", false_alarms,
                 false_alarms == 1 ? "" : "s", least);
    if (record.provenance["score"] == Json("mcc") && !record.gap_variance) {
      context.warn(
          "no_map_of_gaps",
          "this search has no map of the voxels that it compared. If it had a target mask, noise "
          "beside that passes the cut-off far more often; search again.");
    }
  }
  const Box all = Box::of(record.shape);
  Box region = all;
  const auto border = static_cast<Index>(
      std::min(std::ceil(options.border / record.length_per_voxel() - 1e-9), 1e15));
  for (const int axis : spatial_axes) {
    if (all.extent(axis) > 1) region = region.with(axis, {border, all.end[axis] - border});
  }
  if (region.empty())
    fail(ErrorKind::mismatch, "a border of {} voxels leaves nothing of the tomogram.", border);
  const double distance =
      options.min_distance ? *options.min_distance / record.length_per_voxel() : record.mask_radius;

  // Thinning out needs only the best peaks. How many is not known, so more are found if need be.
  const auto wanted =
      static_cast<std::size_t>(options.count.value_or(std::numeric_limits<Index>::max()));
  const auto room = static_cast<std::size_t>(
      std::max<Index>((context.memory() - context.baseline() - 12 * mebibyte) / 256, 1024));
  PeakFinder finder(maps, record, region, least, by_noise, context);
  std::vector<Peak> taken;
  for (std::size_t most = std::min<std::size_t>(room, 65536);; most = std::min(room, 16 * most)) {
    const std::vector<Peak> peaks = finder.find(most);
    taken = thin_out(peaks, all, distance, wanted);
    if (peaks.size() < most && !options.count && !options.min_distance)
      note_side_lobes(peaks, taken, record, context);
    if (peaks.size() < most || taken.size() == wanted) break;
    if (most == room)
      fail(ErrorKind::memory,
           "over {} peaks qualify, which is more than the memory budget holds. Ask for fewer.",
           room);
  }

  std::vector<Pick> picks;
  for (const Peak& peak : taken) {
    if (!(peak.rotation < static_cast<float>(rotations.size()))) {
      fail(ErrorKind::corrupt, "{}: it names rotation {}, but there are only {}.",
           maps.indices.file(), peak.rotation, rotations.size());
    }
    const Shape at = all.position(peak.place);
    const auto position = [&](int axis) {
      return static_cast<double>(at[axis]) + (options.subvoxel ? peak.shift[axis - axis_z] : 0);
    };
    const auto [rot, tilt, psi] = relion_angles(rotations[static_cast<std::size_t>(peak.rotation)]);
    picks.push_back(
        {position(axis_x), position(axis_y), position(axis_z), rot, tilt, psi, peak.score});
  }
  return picks;
}

}  // namespace voxmill::matching
