#include "validate/compare.h"

#include <mutex>

#include "engine/work.h"

namespace voxmill::validation {
namespace {

/// Detail is measured within a cell, so that needs some depth.
constexpr Index least_side = 8;

class Comparison final : public Sink {
 public:
  Comparison(const Chain& stored, const Shape& origin, double tolerance, const Device& device)
      : Sink(layout_of(stored.source().layout())),
        stored_(stored),
        origin_(origin),
        tolerance_(tolerance),
        precision_(is_integer(stored.info().dtype)         ? 0
                   : stored.info().dtype == DType::float16 ? 2e-3
                                                           : 1e-5),
        device_(device) {}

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
      add(measure(computed.sub(box), found, frame));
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
                            3 * Scratch::footprint(plane);
    return layout;
  }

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
      cell.telling += equal && i > 0 && std::abs(b - planes.b[i - 1]) > tolerance_ ? 1 : 0;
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
        cell.a += a;
        cell.b += b;
        cell.aa += a * a;
        cell.ab += a * b;
        cell.residual += square(std::max(0.0, std::abs(b - a) - tolerance_));
        cell.detail += (i > row ? square(a - planes.a[i - 1]) : 0) +
                       (row > 0 ? square(a - planes.a[i - planes.width]) : 0) +
                       (planes.has_before ? square(a - planes.before[i]) : 0);
      }
    }
  }

  Difference measure(const View& computed, const View& found, Scratch::Frame& frame) const {
    const Box& box = found.box;
    const Index size = box.extent(axis_y) * box.extent(axis_x);
    Planes planes{frame.take_array<double>(size), frame.take_array<double>(size),
                  frame.take_array<double>(size), box.extent(axis_x)};
    Difference cell{.worst = box};
    const Box corners = box.with(axis_y, {box.begin[axis_y], box.begin[axis_y] + 1})
                            .with(axis_x, {box.begin[axis_x], box.begin[axis_x] + 1});
    for_each_position(corners, [&](const Shape& corner) {
      const Box plane =
          Grid{}.box(corner).with(axis_y, box.range(axis_y)).with(axis_x, box.range(axis_x));
      std::swap(planes.a, planes.before);
      planes.has_before = corner[axis_z] > box.begin[axis_z];
      for (const auto& [from, to] : {std::pair(computed, planes.a), std::pair(found, planes.b)})
        device_.convert(from.sub(plane), View::dense(reinterpret_cast<std::byte*>(to.data()),
                                                     DType::float64, plane));
      count_unequal(planes, cell);
      for (Index i = 0; i < size && stored_.info().label; ++i) {
        planes.a[i] = planes.a[i] != 0 ? 1 : 0;
        planes.b[i] = planes.b[i] != 0 ? 1 : 0;
      }
      sum(planes, cell);
    });
    Voxel first{};
    std::copy_n(found.data, item_size(found.dtype), first.begin());
    const bool many = 2 * cell.unequal > box.size();
    if (many && (cell.residual > cell.detail / 4 || stored_.info().label)) cell.amiss = box;
    if (many && cell.detail > 0 && cell.residual > cell.detail / 8 && box.size() >= 64 &&
        is_filled(found, first))
      cell.blank = box;
    return cell;
  }

  void add(const Difference& cell) {
    const std::scoped_lock lock(mutex_);
    total_.unequal += cell.unequal;
    total_.telling += cell.telling;
    if (std::pair(cell.unequal, total_.worst.begin) >
        std::pair(total_.unequal_there, cell.worst.begin)) {
      total_.worst = cell.worst;
      total_.unequal_there = cell.unequal;
    }
    for (const auto place : {&Difference::amiss, &Difference::blank}) {
      const std::optional<Box>& own = cell.*place;
      std::optional<Box>& first = total_.*place;
      if (own && (!first || own->begin < first->begin)) first = own;
    }
    for (const auto part : {&Difference::count, &Difference::a, &Difference::b, &Difference::aa,
                            &Difference::ab, &Difference::residual, &Difference::detail})
      total_.*part += cell.*part;
  }

  Chain stored_;
  Shape origin_;
  double tolerance_;
  double precision_;
  const Device& device_;
  std::mutex mutex_;
  Difference total_;
};

}  // namespace

bool Difference::is_unrelated() const {
  // Sampling one voxel of a block of white noise gives 1.2 times the detail, and nothing gives
  // more.
  if (residual > 2 * detail && residual > 0) return true;
  const double variance = aa / count - a * a / (count * count);
  if (!(variance > 1e-9 * aa / count) || residual == 0) return false;
  // Any filter keeps the mean, and the more of the contrast the smoother the image is. Of white
  // noise, whose roughness is 1, a Gaussian keeps a fifth.
  const double roughness = detail / (6 * variance * count);
  const double slope = (ab / count - a * b / (count * count)) / variance;
  const double bias = (b - a) / count;
  return std::hypot(bias / std::sqrt(variance), slope - 1) > std::min(0.9, 0.5 + 1.2 * roughness);
}

Difference compare(const Chain& computed, const Chain& stored, const Box& box, double tolerance,
                   Context& context) {
  const auto sink = std::make_shared<Comparison>(stored, box.begin, tolerance, context.device());
  const Chain part = computed.then(make_slice(computed.info(), box));
  Work({{part, {{box.shape(), ones, sink}}, {}, "comparing"}}, context, "").run();
  return sink->result();
}

}  // namespace voxmill::validation
