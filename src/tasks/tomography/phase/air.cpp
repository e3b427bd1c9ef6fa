#include "tasks/tomography/phase/air.h"

#include "base/error.h"
#include "engine/computed/accumulate.h"

namespace voxmill::tomography {
namespace {

class DivideByAir final : public Step {
 public:
  DivideByAir(const Info& input, std::vector<float> levels)
      : Step(input), levels_(std::move(levels)) {}

  void apply(const View& in, const View& out, const Device& /*device*/,
             Scratch& /*scratch*/) const override {
    for (Index z = out.box.begin[axis_z]; z < out.box.end[axis_z]; ++z) {
      const Box frame = out.box.with(axis_z, {z, z + 1});
      for_each_run(in.sub(frame), out.sub(frame),
                   [level = levels_[z]](const std::byte* from, std::byte* to, Index count) {
                     for (Index i = 0; i < count; ++i) {
                       reinterpret_cast<float*>(to)[i] =
                           reinterpret_cast<const float*>(from)[i] / level;
                     }
                   });
    }
  }

 private:
  std::vector<float> levels_;
};

}  // namespace

std::optional<Box> locate_air(const Info& detector, const std::map<char, Slice>& air,
                              const std::map<char, Slice>& crop, const Shape& factors) {
  if (air.empty()) return std::nullopt;
  for (const auto& [letter, slice] : air) {
    if ((letter != 'y' && letter != 'x') || slice.step != 1) {
      fail(ErrorKind::invalid_argument,
           "`air=` takes a range of y, of x or of both, without a step.");
    }
  }
  const Box region =
      naming("the region of air", [&] { return resolve_ranges(detector, air).first; });
  const auto [kept, steps] = resolve_ranges(detector, crop);
  Box box = region;
  for (const int axis : {axis_y, axis_x}) {
    // The first pixel that the crop keeps from `place` on, as the crop counts them.
    const auto cropped = [&, first = kept.begin[axis], size = kept.extent(axis),
                          step = steps[axis]](Index place) {
      return ceil_div(std::clamp<Index>(place - first, 0, size), step);
    };
    box.begin[axis] = ceil_div(cropped(region.begin[axis]), factors[axis]);
    box.end[axis] = cropped(region.end[axis]) / factors[axis];
    if (box.begin[axis] >= box.end[axis]) {
      fail({ErrorKind::mismatch, "air_outside_crop"},
           "no whole pixel of the region of air is left after cropping and binning. Widen `air=` "
           "or the crop.");
    }
  }
  return box;
}

Chain normalised_to_air(const Chain& frames, const Box& air, Range measured, std::string_view name,
                        const RunOptions& run) {
  std::vector<float> levels(frames.info().shape[axis_z], 1);
  if (measured.size() > 0) {
    // A value beyond this is no transmission.
    constexpr double largest = 0x1p24 - 1;
    const Chain region = frames.then(make_slice(frames.info(), air.with(axis_z, measured)));
    const View means = View::dense(reinterpret_cast<std::byte*>(&levels[measured.begin]),
                                   DType::float32, Box::of({1, 1, measured.size(), 1, 1}));
    Context context(run);
    accumulate_into(accumulated(region, {axis_x, Accumulation::Method::mean, largest}),
                    {axis_y, Accumulation::Method::mean, largest}, means, context, name,
                    "measuring the air");
    context.release_notes();
  }
  const auto dark = std::ranges::find_if(levels, [](float level) { return !(level > 0); });
  if (dark != levels.end()) {
    fail({ErrorKind::mismatch, "air_not_positive"},
         "projection {} has a mean of {} in the region of air, so it cannot be divided by that. "
         "Choose a region within the beam for `air=`.",
         dark - levels.begin(), *dark);
  }
  return frames.then(std::make_shared<DivideByAir>(frames.info(), std::move(levels)));
}

}  // namespace voxmill::tomography
