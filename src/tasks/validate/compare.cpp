#include "tasks/validate/compare.h"

#include <mutex>

#include "engine/work.h"

namespace voxmill::validation {
namespace {

/// Detail is measured within a cell, so a cell is at least this long on each side.
constexpr Index least_side = 8;
/// A patch spans two planes. It is larger than the trace that a filter or a small shift leaves
/// along an edge.
constexpr Index patch_height = 4;
constexpr Index patch_width = 8;

class Comparison final : public Sink {
 public:
  Comparison(const Chain& stored, const Shape& origin, double tolerance)
      : Sink(layout_of(stored.source().layout())),
        stored_(stored),
        origin_(origin),
        tolerance_(tolerance),
        precision_(is_integer(stored.info().dtype)         ? 0
                   : stored.info().dtype == DType::float16 ? 2e-3
                                                           : 1e-5) {}

  void write(const View& voxels, Worker& worker) override {
    Shape begin = voxels.box.begin;
    for (int axis = 0; axis < rank; ++axis) begin[axis] += origin_[axis];
    const View computed = voxels.moved_to(begin);
    const auto reader = stored_.source().open_reader();
    const Grid cells{layout().chunk};
    for_each_position(cells.cells(computed.box), [&](const Shape& index) {
      Scratch::Frame frame(worker.scratch);
      const Box box = intersect(cells.box(index), computed.box);
      const View found = frame.take(voxels.dtype, box);
      read_box(stored_.source(), *reader, found, worker);
      const Timer timer(worker.tally, Activity::measure, found.byte_count());
      Difference cell = measure(computed.sub(box), found, worker.scratch);
      const Grid chunks{stored_.source().layout().grain};
      for_each_position(chunks.cells(box), [&](const Shape& chunk) {
        const View part = found.sub(intersect(chunks.box(chunk), box));
        if (!cell.blank_cell && part.box != box && is_constant(part))
          cell.blank_cell = measure(computed.sub(part.box), part, worker.scratch).blank_cell;
      });
      add(cell);
    });
  }

  const Difference& result() const { return total_; }

 private:
  static Layout layout_of(const Source::Layout& stored) {
    Layout layout{.chunk = stored.grain, .needs = stored.needs};
    for (const int axis : spatial_axes) {
      layout.chunk[axis] = std::min(round_up(least_side, stored.grain[axis]),
                                    round_up(stored.shape[axis], stored.grain[axis]));
    }
    const Index plane = layout.chunk[axis_y] * layout.chunk[axis_x] * Index{sizeof(double)};
    layout.needs.scratch += Scratch::footprint(product(layout.chunk) * item_size(stored.dtype)) +
                            4 * Scratch::footprint(plane);
    return layout;
  }

  /// One plane of a cell, where a is computed and b is stored.
  struct Planes {
    std::span<double> a;
    std::span<double> b;
    std::span<double> before;  ///< The plane of a before this one.
    Index width = 0;
    bool has_before = false;
  };

  void count_unequal(const Planes& planes, Difference& cell) const {
    for (std::size_t i = 0; i < planes.a.size(); ++i) {
      const double a = planes.a[i];
      const double b = planes.b[i];
      // Where values of both signs cancel, rounding goes by their size and not by the result's.
      const double size = std::abs(a) + std::abs(planes.a[i > 0 ? i - 1 : planes.a.size() - 1]);
      const bool equal =
          a == b || std::abs(a - b) <= tolerance_ + (std::isfinite(size) ? precision_ * size : 0) ||
          (std::isnan(a) && std::isnan(b));
      cell.unequal += equal ? 0 : 1;
      cell.equal_with_detail +=
          equal && i > 0 && std::abs(b - planes.b[i - 1]) > tolerance_ ? 1 : 0;
    }
  }

  void sum(const Planes& planes, Difference& cell) const {
    const auto square = [](double x) { return std::isfinite(x) ? x * x : 0; };
    for (Index row = 0; row < std::ssize(planes.a); row += planes.width) {
      for (Index i = row; i < row + planes.width; ++i) {
        const double a = planes.a[i];
        const double b = planes.b[i];
        if (!std::isfinite(a + b)) continue;
        cell.count += 1;
        cell.largest = std::max(cell.largest, std::abs(b - a));
        cell.least_value = std::min({cell.least_value, a, b});
        cell.greatest_value = std::max({cell.greatest_value, a, b});
        cell.sum_a += a;
        cell.sum_b += b;
        cell.sum_aa += a * a;
        cell.sum_ab += a * b;
        cell.residual += square(std::max(0.0, std::abs(b - a) - tolerance_));
        cell.detail += (i > row ? square(a - planes.a[i - 1]) : 0) +
                       (row > 0 ? square(a - planes.a[i - planes.width]) : 0) +
                       (planes.has_before ? square(a - planes.before[i]) : 0);
      }
    }
  }

  /// On entry `offsets` has each patch's offset in the plane before, and on return in this one.
  void find_offsets(const Planes& planes, std::span<double> offsets, Difference& cell) const {
    const Index across = planes.width / patch_width;
    for (Index patch = 0; patch < std::ssize(planes.a) / planes.width / patch_height * across;
         ++patch) {
      const Index corner =
          patch / across * patch_height * planes.width + patch % across * patch_width;
      double low = std::numeric_limits<double>::infinity();
      double high = -low;
      for (Index i = 0; i < patch_height * patch_width && (low > 0 || high < 0); ++i) {
        const Index at = corner + i / patch_width * planes.width + i % patch_width;
        const double off = planes.b[at] - planes.a[at];
        low = std::min(low, std::isfinite(off) ? off : 0);
        high = std::max(high, std::isfinite(off) ? off : 0);
      }
      const double own = std::max(low, 0.0) + std::min(high, 0.0);
      const double before = stored_.info().shape[axis_z] == 1 ? own
                            : planes.has_before               ? offsets[patch]
                                                              : 0;
      if (own * before > 0)
        cell.offset = std::max(cell.offset, std::min(std::abs(own), std::abs(before)) - tolerance_);
      offsets[patch] = own;
    }
  }

  static bool is_constant(const View& voxels) {
    Voxel first{};
    std::copy_n(voxels.data, item_size(voxels.dtype), first.begin());
    return is_filled(voxels, first);
  }

  Difference measure(const View& computed, const View& found, Scratch& scratch) const {
    Scratch::Frame frame(scratch);
    const Box& box = found.box;
    const Index size = box.extent(axis_y) * box.extent(axis_x);
    Planes planes{frame.take_array<double>(size), frame.take_array<double>(size),
                  frame.take_array<double>(size), box.extent(axis_x)};
    const auto offsets = frame.take_array<double>(size);
    Difference cell{.worst_cell = box, .offset_cell = box};
    const Box corners = box.with(axis_y, {box.begin[axis_y], box.begin[axis_y] + 1})
                            .with(axis_x, {box.begin[axis_x], box.begin[axis_x] + 1});
    for_each_position(corners, [&](const Shape& corner) {
      const Box plane =
          Grid{}.box(corner).with(axis_y, box.range(axis_y)).with(axis_x, box.range(axis_x));
      std::swap(planes.a, planes.before);
      planes.has_before = corner[axis_z] > box.begin[axis_z];
      for (const auto& [from, to] : {std::pair(computed, planes.a), std::pair(found, planes.b)})
        cpu_device().convert(from.sub(plane), View::dense(reinterpret_cast<std::byte*>(to.data()),
                                                          DType::float64, plane));
      count_unequal(planes, cell);
      for (Index i = 0; i < size && stored_.info().label; ++i) {
        planes.a[i] = planes.a[i] != 0 ? 1 : 0;
        planes.b[i] = planes.b[i] != 0 ? 1 : 0;
      }
      sum(planes, cell);
      find_offsets(planes, offsets, cell);
    });
    const bool is_mostly_unequal = 2 * cell.unequal > box.size();
    if (is_mostly_unequal && (cell.residual > cell.detail / 4 || stored_.info().label))
      cell.wrong_cell = box;
    if (is_mostly_unequal && cell.detail > 0 && cell.residual > cell.detail / 8 &&
        box.size() >= 64 && is_constant(found))
      cell.blank_cell = box;
    return cell;
  }

  void add(const Difference& cell) {
    const std::scoped_lock lock(mutex_);
    total_.unequal += cell.unequal;
    total_.equal_with_detail += cell.equal_with_detail;
    if (std::pair(cell.unequal, total_.worst_cell.begin) >
        std::pair(total_.unequal_in_worst, cell.worst_cell.begin)) {
      total_.worst_cell = cell.worst_cell;
      total_.unequal_in_worst = cell.unequal;
    }
    if (std::pair(cell.offset, total_.offset_cell.begin) >
        std::pair(total_.offset, cell.offset_cell.begin))
      std::tie(total_.offset, total_.offset_cell) = std::pair(cell.offset, cell.offset_cell);
    total_.largest = std::max(total_.largest, cell.largest);
    total_.least_value = std::min(total_.least_value, cell.least_value);
    total_.greatest_value = std::max(total_.greatest_value, cell.greatest_value);
    for (const auto place : {&Difference::wrong_cell, &Difference::blank_cell}) {
      const std::optional<Box>& own = cell.*place;
      std::optional<Box>& first = total_.*place;
      if (own && (!first || own->begin < first->begin)) first = own;
    }
    for (const auto part :
         {&Difference::count, &Difference::sum_a, &Difference::sum_b, &Difference::sum_aa,
          &Difference::sum_ab, &Difference::residual, &Difference::detail})
      total_.*part += cell.*part;
  }

  Chain stored_;
  Shape origin_;
  double tolerance_;
  double precision_;
  std::mutex mutex_;
  Difference total_;
};

}  // namespace

bool Difference::has_unrelated_patch() const {
  const double share = 20 * static_cast<double>(unequal) < count ? 0.05 : 0.25;
  return offset > 0 && offset > share * (greatest_value - least_value);
}

bool Difference::is_unrelated() const {
  // Sampling one voxel of a block of white noise gives 1.2 times the detail, and nothing gives
  // more.
  if (residual > 2 * detail && residual > 0) return true;
  const double variance = sum_aa / count - sum_a * sum_a / (count * count);
  if (!(variance > 1e-9 * sum_aa / count) || residual == 0) return false;
  // Any filter keeps the mean, and keeps more of the contrast the smoother the image is. White
  // noise has a roughness of 1, and a Gaussian keeps a fifth of its contrast.
  const double roughness = detail / (6 * variance * count);
  const double slope = (sum_ab / count - sum_a * sum_b / (count * count)) / variance;
  const double bias = (sum_b - sum_a) / count;
  return std::hypot(bias / std::sqrt(variance), slope - 1) > std::min(0.9, 0.5 + 1.2 * roughness);
}

Difference compare(const Chain& computed, const Chain& stored, const Box& box, double tolerance,
                   Context& context) {
  const auto sink = std::make_shared<Comparison>(stored, box.begin, tolerance);
  const Chain part = computed.then(make_slice(computed.info(), box));
  Work({{part, {{box.shape(), ones, sink}}, {}, "comparing"}}, context, "").run();
  return sink->result();
}

}  // namespace voxmill::validation
