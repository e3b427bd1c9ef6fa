#include "tasks/tomography/mean_frame.h"

#include <mutex>

#include "engine/work.h"

namespace voxmill::tomography {
namespace {

/// Each value is split into a multiple of 2^-16 and a rest that is rounded to one of 2^-48. Sums of
/// either are exact in a double, so the order of the frames cannot change a digit.
struct Sum {
  double coarse = 0;
  double fine = 0;
  double count = 0;

  void add(float value) {
    constexpr double coarse_rounder = 0x1.8p36;
    constexpr double fine_rounder = 0x1.8p4;
    constexpr float largest = 0x1p24F;  // no transmission, and it would end the exactness
    if (!(std::abs(value) < largest)) return;
    const double rounded = (value + coarse_rounder) - coarse_rounder;
    coarse += rounded;
    fine += ((value - rounded) + fine_rounder) - fine_rounder;
    count += 1;
  }
};

class SumSink final : public Sink {
 public:
  explicit SumSink(const Shape& frame)
      : Sink({.shared_bytes = product(frame) * Index{sizeof(Sum) + sizeof(float)}}),
        frame_(frame) {}

  void begin() override { sums_.resize(product(frame_)); }

  void write(const View& voxels, Worker& worker) override {
    const Timer timer(worker.tally, Activity::measure, voxels.byte_count());
    const Box& box = voxels.box;
    for (Index y = box.begin[axis_y]; y < box.end[axis_y]; ++y) {
      const std::scoped_lock lock(rows_[y % rows_.size()]);
      Sum* const sums = &sums_[y * frame_[axis_x] + box.begin[axis_x]];
      for (Index z = box.begin[axis_z]; z < box.end[axis_z]; ++z) {
        const auto* const row =
            reinterpret_cast<const float*>(voxels.at({0, 0, z, y, box.begin[axis_x]}));
        for (Index x = 0; x < box.extent(axis_x); ++x) sums[x].add(row[x]);
      }
    }
  }

  Plane mean() const {
    Plane plane(frame_);
    std::ranges::transform(sums_, plane.pixels().begin(), [](const Sum& sum) {
      const auto mean = static_cast<float>((sum.coarse + sum.fine) / sum.count);
      return mean > 0 ? mean : 1;
    });
    return plane;
  }

 private:
  Shape frame_;
  std::vector<Sum> sums_;
  std::array<std::mutex, 256> rows_;
};

}  // namespace

Plane measure_mean_frame(const Chain& frames, std::string_view name, const RunOptions& run) {
  const auto sink = std::make_shared<SumSink>(frame_shape(frames.info(), name));
  Context context(run);
  Work({{frames, {{frames.info().shape, ones, sink}}, {}, "averaging"}}, context, name).run();
  context.release_notes();
  return sink->mean();
}

}  // namespace voxmill::tomography
