#include "statistics/gathering.h"

#include <cstring>
#include <mutex>

#include "base/error.h"
#include "statistics/quantile.h"

namespace voxmill {
namespace {

constexpr double faint = 0.001;
constexpr double bright = 0.999;
/// Viewers show no more than a few channels, and metadata should stay small.
constexpr Index most_channels = 1024;

DisplayWindow window_of(double least, double greatest, double start, double end) {
  if (std::isnan(least)) return {};
  if (least == greatest)
    greatest = std::max(least + 1, std::nextafter(least, std::numeric_limits<double>::max()));
  // A sparse image has nothing but background between its quantiles.
  return start < end ? DisplayWindow{least, greatest, start, end}
                     : DisplayWindow{least, greatest, least, greatest};
}

/// The window of a colour picture starts at black. It ends with the data unless that has 8 bits, as
/// deeper cameras use only a part of their type.
DisplayWindow colour_window(const std::vector<DisplayWindow>& channels, DType dtype) {
  if (dtype == DType::uint8) return {0, 255, 0, 255};
  DisplayWindow shared = channels[0];
  for (const DisplayWindow& own : std::span(channels).first(3)) {
    shared.min = shared.start = std::min({shared.min, own.min, 0.0});
    shared.max = std::max(shared.max, own.max);
    shared.end = std::max(shared.end, own.end);
  }
  return shared;
}

}  // namespace

class Gathering::Counter final : public Sink {
 public:
  Counter(DType dtype, const Context& context)
      : Sink(ValueCounter(dtype, context).sink->layout()),
        dtype_(dtype),
        context_(context),
        counting_(dtype, context),
        recalled_(dtype) {}

  void write(const View& voxels, Worker& worker) override { counting_.sink->write(voxels, worker); }

  Json hand_over() override {
    return Json::list(std::exchange(counting_, {dtype_, context_}).result().counts());
  }
  void recall(const Json& learnt) override {
    recalled_.add(ValueCounts(dtype_, learnt.integers("the counts")));
  }

  ValueCounts result() const {
    ValueCounts all = counting_.result();
    all.add(recalled_);
    return all;
  }

 private:
  DType dtype_;
  const Context& context_;
  ValueCounter counting_;
  ValueCounts recalled_;
};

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
    if (lattice.empty()) return;
    const std::scoped_lock lock(mutex_);
    for (int axis = 0; axis < rank && !fresh_.empty(); ++axis)
      lattice = lattice.with(axis, {std::min(lattice.begin[axis], fresh_.begin[axis]),
                                    std::max(lattice.end[axis], fresh_.end[axis])});
    fresh_ = lattice;
  }

  /// A job is a box, so its samples are one too.
  Json hand_over() override {
    const Box box = std::exchange(fresh_, {});
    Json learnt = Json::Object{{"begin", Json::list(box.begin)}, {"end", Json::list(box.end)}};
    for_each_position(box, [&, &bits = learnt.member("bits")](const Shape& at) {
      std::uint64_t value = 0;
      std::memcpy(&value, samples_.at(at), item_size(samples_.dtype));
      bits.push_back(value);
    });
    for (const Extremes& extremes : extremes_) {
      learnt.member("least").push_back(extremes.least);
      learnt.member("greatest").push_back(extremes.greatest);
    }
    return learnt;
  }

  void recall(const Json& learnt) override {
    const std::vector<Index> begin = learnt["begin"].integers("begin");
    const std::vector<Index> end = learnt["end"].integers("end");
    Box box;
    for (int axis = 0; axis < rank; ++axis) box = box.with(axis, {begin.at(axis), end.at(axis)});
    if (intersect(box, samples_.box) != box)
      fail(ErrorKind::corrupt, "the marker of a job is damaged.");
    for_each_position(box, [&, &bits = learnt["bits"].items()](const Shape& at) {
      const std::uint64_t value = bits.at(box.offset(at)).unsigned_integer("a sample");
      std::memcpy(samples_.at(at), &value, item_size(samples_.dtype));
    });
    for (std::size_t c = 0; c < extremes_.size(); ++c) {
      extremes_[c].add({learnt["least"].items().at(c).unsigned_integer("a key"),
                        learnt["greatest"].items().at(c).unsigned_integer("a key")});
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
  Box fresh_;  ///< The box round the samples that were taken since the last job.
  std::vector<Extremes> extremes_;
};

Gathering::Gathering(const Info& info, const Context& context)
    : dtype_(info.dtype), is_colour_(is_colour_picture(info)) {
  if (info.label || is_complex(info.dtype)) return;
  if (is_narrow(info.dtype)) {
    counter_ = std::make_shared<Counter>(info.dtype, context);
    sinks_.push_back(counter_);
  }
  const Index channels = info.shape[axis_c];
  if ((!counter_ || channels > 1) && channels <= most_channels) {
    sampler_ = std::make_shared<Sampler>(info);
    sinks_.push_back(sampler_);
  }
}

Quantiles Gathering::quantiles(const Quantiles& more) const {
  if (!counter_) return {};
  return counter_->result().statistics(usual_quantiles_and(more)).quantiles;
}

std::vector<DisplayWindow> Gathering::windows(const Quantiles& found) const {
  std::vector<DisplayWindow> windows;
  for (Index c = 0; sampler_ && c < sampler_->channels(); ++c)
    windows.push_back(sampler_->window(c));
  if (!sampler_ && counter_) {
    windows.push_back(window_of(found.at(0), found.at(1), found.at(faint), found.at(bright)));
  }
  if (is_colour_ && !windows.empty()) std::ranges::fill(windows, colour_window(windows, dtype_));
  return windows;
}

}  // namespace voxmill
