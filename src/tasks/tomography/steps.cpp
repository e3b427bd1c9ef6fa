#include "tasks/tomography/steps.h"

#include "base/error.h"
#include "tasks/tomography/kernels/medians.h"

namespace voxmill::tomography {
namespace {

Info corrected(Info info) {
  info.forget_windows();
  info.dtype = DType::float32;
  info.label = info.is_fraction = false;
  return info;
}

class Divide final : public Step {
 public:
  Divide(const Info& input, Division division)
      : Step(corrected(input)), division_(std::move(division)) {}

  bool has_gpu_kernel() const override { return true; }
  bool counts() const override { return division_.reports; }
  bool reuses_planes() const override { return true; }

  Held held() const override {
    const References& references = *division_.references;
    const Index shifts =
        division_.shifts ? division_.shifts->per_frame() * std::ssize(division_.frames) * 8 : 0;
    return {references.byte_count() + shifts, references.are_read};
  }

  Index scratch_bytes(const Shape& output) const override {
    if (!division_.shifts) return 0;
    return 2 * Scratch::footprint(output[axis_y] * output[axis_x] * 4) +
           warp_scratch_bytes(division_.shifts->columns);
  }

  void apply(const View& in, const View& out, const Device& device,
             Scratch& scratch) const override {
    NamedCounts ignored;
    apply_counting(in, out, device, scratch, ignored);
  }

  void apply_counting(const View& in, const View& out, const Device& device, Scratch& scratch,
                      NamedCounts& counters) const override {
    if (!division_.references->are_read)
      fail(ErrorKind::invalid_argument, "the outline of a scan has no voxels.");
    counters["corrected"] += out.box.size();
    for (Index z = out.box.begin[axis_z], end = z; z < out.box.end[axis_z]; z = end) {
      end = z + 1;
      while (end < out.box.end[axis_z] && !division_.shifts &&
             division_.frames[end] == division_.frames[z])
        ++end;
      const Box box = out.box.with(axis_z, {z, end});
      Scratch::Frame frame(scratch);
      FrameCorrection correction = division_.for_box(box, device);
      if (const auto& shifts = division_.shifts) {
        const ShiftField field{
            shifts->rows, shifts->columns,
            std::span(shifts->values).subspan((z - shifts->first_frame) * shifts->per_frame())};
        const auto& entry = division_.frames[z].flats;
        for (std::size_t k = 0; k < 2; ++k) {
          const bool repeats = k == 1 && entry[0] == entry[1];
          correction.flats.at(k) =
              repeats ? correction.flats[0] : frame.take(DType::float32, Plane::flatten(box));
          if (!repeats)
            warp_frame(device, division_.references->flats[entry.at(k)].plane.on(device), field,
                       correction.flats.at(k), scratch);
        }
      }
      const BadQuotients bad = divide_by_flats(device, in.sub(box), out.sub(box), correction);
      counters["not_finite"] += bad.not_finite;
      counters["not_positive"] += bad.not_positive;
    }
  }

 private:
  Division division_;
};

class RemoveHotPixels final : public Step {
 public:
  RemoveHotPixels(const Info& input, double threshold) : Step(input), threshold_(threshold) {}

  bool has_gpu_kernel() const override { return true; }
  bool counts() const override { return true; }

  Range input_range(int axis, Range output) const override {
    return axis < axis_y ? output
                         : Range{std::max<Index>(output.begin - 1, 0),
                                 std::min(output.end + 1, info().shape[axis])};
  }

  Index input_extent(int axis, Index output) const override {
    return axis < axis_y ? output : output + 2;
  }

  void apply(const View& in, const View& out, const Device& device,
             Scratch& scratch) const override {
    NamedCounts ignored;
    apply_counting(in, out, device, scratch, ignored);
  }

  void apply_counting(const View& in, const View& out, const Device& device, Scratch& /*scratch*/,
                      NamedCounts& counters) const override {
    counters["hot"] += remove_hot_pixels(device, in, out, static_cast<float>(threshold_));
  }

 private:
  double threshold_;
};

}  // namespace

FrameCorrection Division::for_box(const Box& box, const Device& device) const {
  const FrameMix& mix = frames[box.begin[axis_z]];
  FrameCorrection correction{.weights = std::span(weights).subspan(box.begin[axis_z])};
  for (std::size_t k = 0; k < 2; ++k) {
    correction.darks.at(k) =
        references->darks[mix.darks.at(k)].plane.on(device).sub(Plane::flatten(box));
    correction.flats.at(k) =
        references->flats[mix.flats.at(k)].plane.on(device).sub(Plane::flatten(box));
  }
  if (nan_value) correction.nan_value = static_cast<float>(*nan_value);
  return correction;
}

StepPtr make_division(const Info& input, Division division) {
  return std::make_shared<Divide>(input, std::move(division));
}

StepPtr make_hot_pixel_removal(const Info& input, double threshold) {
  return std::make_shared<RemoveHotPixels>(input, threshold);
}

}  // namespace voxmill::tomography
