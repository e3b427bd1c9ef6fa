#include "statistics/gathering.h"

#include <mutex>

#include "statistics/quantile.h"

namespace voxmill {
namespace {

constexpr double faint = 0.001;
constexpr double bright = 0.999;
/// Viewers show no more than a few, and metadata should stay small.
constexpr Index most_channels = 1024;

DisplayWindow window_of(double least, double greatest, double start, double end) {
  if (std::isnan(least)) return {};
  if (least == greatest)
    greatest = std::max(least + 1, std::nextafter(least, std::numeric_limits<double>::max()));
  // A sparse image has nothing but background between its quantiles.
  return start < end ? DisplayWindow{least, greatest, start, end}
                     : DisplayWindow{least, greatest, least, greatest};
}

}  // namespace

/// A display window need not be exact, so it comes from a lattice of voxels in each channel.
class Gathering::Sampler final : public Sink {
 public:
  explicit Sampler(const Info& info)
      : Sink({.shared_bytes = 2 * all_samples * Index{sizeof(double)}}),
        extremes_(info.shape[axis_c]) {
    Shape shape = info.shape;
    while (product(shape) > std::min(all_samples, shape[axis_c] * all_samples / 4)) {
      const int axis =
          std::ranges::max({axis_t, axis_z, axis_y, axis_x}, {}, [&](int a) { return shape[a]; });
      steps_[axis] +=
          2 * (1 + steps_[axis] / 8);  // odd, so as not to fall in with a detector's columns
      shape[axis] = ceil_div(info.shape[axis], steps_[axis]);
    }
    bytes_.resize(product(shape) * item_size(info.dtype));
    samples_ = View::dense(bytes_.data(), info.dtype, Box::of(shape));
  }

  void write(const View& voxels, Worker& worker) override {
    const Timer timer(worker.tally, Activity::measure, voxels.byte_count());
    Box lattice;
    Shape first{};
    for (int axis = 0; axis < rank; ++axis) {
      lattice = lattice.with(axis, {ceil_div(voxels.box.begin[axis], steps_[axis]),
                                    ceil_div(voxels.box.end[axis], steps_[axis])});
      first[axis] = lattice.begin[axis] * steps_[axis];
    }
    if (!lattice.empty())
      copy(voxels.sub({first, voxels.box.end}).every(steps_, lattice), samples_.sub(lattice));
    for (Index c = voxels.box.begin[axis_c]; c < voxels.box.end[axis_c]; ++c) {
      const Extremes extremes =
          cpu_device().extremes(voxels.sub(voxels.box.with(axis_c, {c, c + 1})));
      const std::scoped_lock lock(mutex_);
      extremes_[c].add(extremes);
    }
  }

  DisplayWindow window(Index c) const {
    if (extremes_[c].empty()) return {};
    const View channel = samples_.sub(samples_.box.with(axis_c, {c, c + 1}));
    std::vector<double> values(channel.box.size());
    cpu_device().convert(channel, View::dense(reinterpret_cast<std::byte*>(values.data()),
                                              DType::float64, channel.box));
    std::erase_if(values, [](double value) { return !std::isfinite(value); });
    const auto at_rank = [&](Index place) {
      std::ranges::nth_element(values, values.begin() + place);
      return values[place];
    };
    return window_of(value_of_key(channel.dtype, extremes_[c].least),
                     value_of_key(channel.dtype, extremes_[c].greatest),
                     quantile(faint, std::ssize(values), at_rank),
                     quantile(bright, std::ssize(values), at_rank));
  }

  Index channels() const { return std::ssize(extremes_); }

 private:
  static constexpr Index all_samples = Index{1} << 18;

  Shape steps_ = ones;
  std::vector<std::byte> bytes_;
  View samples_;
  std::mutex mutex_;
  std::vector<Extremes> extremes_;
};

Gathering::Gathering(const Info& info, const Context& context) {
  if (info.label || is_complex(info.dtype)) return;
  if (is_narrow(info.dtype)) sinks_.push_back(counter_.emplace(info.dtype, context).sink);
  const Index channels = info.shape[axis_c];
  if ((!counter_ || channels > 1) && channels <= most_channels) {
    sampler_ = std::make_shared<Sampler>(info);
    sinks_.push_back(sampler_);
  }
}

Quantiles Gathering::quantiles() const {
  if (!counter_) return {};
  return counter_->result().statistics({usual_quantiles.begin(), usual_quantiles.end()}).quantiles;
}

std::vector<DisplayWindow> Gathering::windows(const Quantiles& found) const {
  std::vector<DisplayWindow> windows;
  for (Index c = 0; sampler_ && c < sampler_->channels(); ++c)
    windows.push_back(sampler_->window(c));
  if (!sampler_ && counter_) {
    windows.push_back(window_of(found.at(0), found.at(1), found.at(faint), found.at(bright)));
  }
  return windows;
}

}  // namespace voxmill
