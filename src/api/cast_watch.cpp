#include "api/cast_watch.h"

#include <cstring>
#include <numeric>

#include "base/error.h"

namespace voxmill {
namespace {

bool may_lose_values(const Info& input, const Step& step) {
  const DType to = step.info().dtype;
  if (!is_integer(to) || input.dtype == DType::boolean || input.dtype == to) return false;
  if (!is_integer(input.dtype)) return !input.is_fraction || dtype_kind(to) != 'u';
  return integer_range(input.dtype).first < integer_range(to).first ||
         integer_range(input.dtype).second > integer_range(to).second;
}

/// It shares no factor with the height, so that the planes differ in their rows.
Index rows_apart(const Shape& shape) {
  const Index voxels = product(shape);
  Index step = std::max(voxels >> 20, std::clamp<Index>(voxels >> 14, 1, 16));
  while (step > 1 && std::gcd(step, shape[axis_y]) != 1) ++step;
  return step;
}

}  // namespace

/// Stands in for a cast, and is described as that is.
class CastWatch::Sampler final : public Step {
 public:
  Sampler(StepPtr cast, CastWatch& watch)
      : Step(cast->info()),
        cast_(std::move(cast)),
        watch_(watch),
        rows_apart_(rows_apart(info().shape)) {}

  Json describe() const override { return cast_->describe(); }
  Index scratch_bytes(const Shape& output) const override { return cast_->scratch_bytes(output); }

  void apply(const View& in, const View& out, const Device& device,
             Scratch& scratch) const override {
    if (device_of(in).accelerator() == nullptr) look_at(in);
    cast_->apply(in, out, device, scratch);
  }

 private:
  void look_at(const View& in) const {
    const Shape& shape = info().shape;
    const Range ys = in.box.range(axis_y);
    const Range xs = in.box.range(axis_x);
    const Box corners =
        in.box.with(axis_y, {ys.begin, ys.begin + 1}).with(axis_x, {xs.begin, xs.begin + 1});
    Sample sample;
    for_each_position(corners, [&](Shape at) {
      const Index plane = (at[axis_t] * shape[axis_c] + at[axis_c]) * shape[axis_z] + at[axis_z];
      const Index row = plane * shape[axis_y] + ys.begin;
      for (at[axis_y] += round_up(row, rows_apart_) - row; at[axis_y] < ys.end;
           at[axis_y] += rows_apart_)
        count_row(in, at, sample);
    });
    if (sample.count > 0) watch_.add(sample);
  }

  void count_row(const View& in, const Shape& start, Sample& sample) const {
    const std::pair<double, double> range = integer_range(info().dtype);
    const std::byte* const row = in.at(start);
    visit_real(in.dtype, [&](auto voxel) {
      for (Index x = 0; x < in.box.extent(axis_x); ++x) {
        std::memcpy(&voxel, row + x * in.strides[axis_x], sizeof voxel);
        const auto value = static_cast<double>(number(voxel));
        if (!std::isfinite(value)) continue;
        ++sample.count;
        sample.min = std::min(sample.min, value);
        sample.max = std::max(sample.max, value);
        if (value == 0) continue;
        ++sample.not_zero;
        if (value < range.first - 0.5 || value > range.second + 0.5) ++sample.clipped;
        if (std::abs(value) > 2.5) continue;
        ++sample.tiny;
        if (value != std::floor(value)) ++sample.fractional;
      }
    });
  }

  StepPtr cast_;
  CastWatch& watch_;
  Index rows_apart_;
};

Chain CastWatch::watched(const Chain& volume, bool labels) {
  std::vector<StepPtr> steps = volume.steps();
  for (std::size_t i = steps.size(); i-- > 0;) {
    const Info& input = i > 0 ? steps[i - 1]->info() : volume.source_info();
    if (!may_lose_values(input, *steps[i]) || steps[i]->describe()["step"] != Json("astype"))
      continue;
    const std::scoped_lock lock(mutex_);
    dtype_ = steps[i]->info().dtype;
    labels_ = labels || input.label;
    normalised_ = input.is_fraction;
    steps[i] = std::make_shared<Sampler>(steps[i], *this);
    break;
  }
  Chain result(volume.shared_source(), volume.source_info());
  for (StepPtr& step : steps) result = result.then(std::move(step));
  return result;
}

void CastWatch::add(const Sample& more) {
  const std::scoped_lock lock(mutex_);
  sample_.count += more.count;
  sample_.clipped += more.clipped;
  sample_.not_zero += more.not_zero;
  sample_.tiny += more.tiny;
  sample_.fractional += more.fractional;
  sample_.min = std::min(sample_.min, more.min);
  sample_.max = std::max(sample_.max, more.max);
}

void CastWatch::report(const Context& context) const {
  const std::scoped_lock lock(mutex_);
  const Sample& s = sample_;
  const std::string_view type = dtype_name(dtype_);
  const auto [least, most] = integer_range(dtype_);
  const std::string advice =
      fmt::format("To scale them into {}, add --normalize 0,1 or --limits LO,HI.",
                  dtype_kind(dtype_) == 'u' ? "its range" : "an unsigned type");
  if (normalised_) {
    context.note(fmt::format(
        "normalised values are rounded to 0 or 1 in {}. Only an unsigned type, such as uint16, is "
        "filled by them.",
        type));
  } else if (labels_ && s.clipped > 0) {
    const bool above = s.max > most;
    context.note(fmt::format(
        "labels such as {:.0f} do not fit {}, and all of those become {:.0f}. Choose a wider type.",
        above ? s.max : s.min, type, above ? most : least));
  } else if (s.clipped * 10'000 > s.count) {  // more than a few hot pixels
    context.note(fmt::format(
        "{} holds {:.0f} to {:.0f}, so about {:.3g}% of the voxels are clipped: a sample has "
        "values from {:.6g} to {:.6g}. {}",
        type, least, most, 100 * static_cast<double>(s.clipped) / static_cast<double>(s.count),
        s.min, s.max, advice));
  } else if (s.fractional * 2 > s.not_zero && (s.not_zero - s.tiny) * 100 <= s.not_zero) {
    context.note(fmt::format(
        "{} holds whole numbers, so little is left of the voxels: a sample has values from {:.3g} "
        "to {:.3g}. {}",
        type, s.min, s.max, advice));
  }
}

}  // namespace voxmill
