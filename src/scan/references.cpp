#include "scan/references.h"

#include "base/error.h"
#include "engine/work.h"

namespace voxmill::scan {
namespace {

Info one_frame(Info info) {
  info.shape[axis_z] = 1;
  return info;
}

/// As a step, so that the planner cuts a run that does not fit into bands.
class ReduceFrames final : public Step {
 public:
  ReduceFrames(const Info& input, FrameMethod method)
      : Step(one_frame(input)), count_(input.shape[axis_z]), method_(method) {}

  Json describe() const override { return Json::Object{{"step", "reduce frames"}}; }
  Range input_range(int axis, Range output) const override {
    return axis == axis_z ? Range{0, count_} : output;
  }
  Index input_extent(int axis, Index output) const override {
    return axis == axis_z ? count_ : output;
  }
  Index scratch_bytes(const Shape& /*output*/) const override {
    return frames_scratch_bytes(count_);
  }

  void apply(const View& in, const View& out, const Device& device,
             Scratch& scratch) const override {
    device.reduce_frames(in, out, method_, scratch);
  }

 private:
  Index count_;
  FrameMethod method_;
};

void read_run(const Run& run, FrameMethod method, const Shape& factors, const Plane& plane,
              std::string task, Context& context) {
  Chain chain = run.frames;
  if (chain.info().dtype != DType::float32)
    chain = chain.then(make_cast(chain.info(), DType::float32));
  chain = chain.then(std::make_shared<ReduceFrames>(chain.info(), method));
  if (factors != ones) chain = chain.then(make_bin(chain.info(), factors, BlockMethod::mean));
  Work({{chain, {{chain.info().shape, ones, make_memory_sink(plane.view())}}, {}, std::move(task)}},
       context, run.name)
      .run();
}

/// In the arithmetic of the kernel, so that a dead pixel's flat is exactly 0.
void subtract_dark(const References& references, const References::Entry& flat, bool linear) {
  const Blend blend(references.darks, flat.moment.position, linear);
  const auto first = references.darks[blend.entry[0]].plane.pixels();
  const auto second = references.darks[blend.entry[1]].plane.pixels();
  const auto weight = static_cast<float>(blend.weight);
  const auto pixels = flat.plane.pixels();
  for (std::size_t i = 0; i < pixels.size(); ++i)
    pixels[i] -= first[i] + weight * (second[i] - first[i]);
}

/// Whether a flat, less its dark, shows a beam. One that is narrow shows in the sum, and the count
/// withstands the huge values that mark a detector's gaps. Some thousands of pixels tell.
bool is_lit(const References& references, const References::Entry& flat) {
  constexpr double margin = 0.05;
  const Blend blend(references.darks, flat.moment.position, false);
  const auto dark = references.darks[blend.entry[0]].plane.pixels();
  const auto light = flat.plane.pixels();
  Index votes = 0;
  double sum = 0;
  for (std::size_t i = 0; i < light.size(); i += (light.size() >> 16U) | 1U) {
    const double excess = light[i] - margin * std::abs(dark[i]);
    if (!std::isfinite(excess)) continue;
    votes += excess > 0 ? 1 : -1;
    sum += excess;
  }
  return votes > 0 || sum > 0;
}

Index position_of(const Run& run) {
  return run.moment.position;
}

}  // namespace

Shape frame_shape(const Info& stack, std::string_view name) {
  if (!stack.axes[axis_y].present || !stack.axes[axis_x].present ||
      stack.shape[axis_t] * stack.shape[axis_c] != 1 || product(stack.shape) == 0) {
    fail(ErrorKind::mismatch, "{} must be frames of y and x along z, not {} with the axes {}.",
         name, stack.format(stack.shape), stack.letters());
  }
  require_real(stack.dtype);
  return Plane::flatten(Box::of(stack.shape)).shape();
}

void check_runs(const std::vector<Run>& flats, const std::vector<Run>& darks, const Shape& frame) {
  if (flats.empty()) fail(ErrorKind::mismatch, "there are no flats. Name some with --flats.");
  for (const auto& [runs, kind] : {std::pair(&flats, "flats"), std::pair(&darks, "darks")}) {
    for (const Run& run : *runs) {
      const Shape own = frame_shape(run.frames.info(), fmt::format("the {} of {}", kind, run.name));
      if (own != frame) {
        fail(ErrorKind::mismatch, "the {} of {} are {} x {}, but the other frames are {} x {}.",
             kind, run.name, own[axis_y], own[axis_x], frame[axis_y], frame[axis_x]);
      }
      if (std::ranges::count(*runs, position_of(run), position_of) > 1) {
        fail(ErrorKind::mismatch,
             "two runs of {} stand at position {}. Give each its own, as in {}@100.", kind,
             position_of(run), run.name);
      }
    }
  }
}

References make_references(std::vector<Run> flats, std::vector<Run> darks, const Shape& factors,
                           const Settings& settings, Context* context) {
  References references{frame_shape(reduced(flats.at(0).frames.info(), factors, false), "flats")};
  for (const auto& [runs, entries] :
       {std::pair(&flats, &references.flats), std::pair(&darks, &references.darks)}) {
    std::ranges::sort(*runs, {}, position_of);
    for (const Run& run : *runs) entries->push_back({run.moment, Plane(references.frame)});
  }
  if (darks.empty()) references.darks.push_back({{}, Plane(references.frame)});
  if (context == nullptr) return references;
  context->reserve(references.byte_count());
  for (std::size_t k = 0; k < darks.size(); ++k)
    read_run(darks[k], settings.dark_method, factors, references.darks[k].plane, "reading darks",
             *context);
  for (std::size_t k = 0; k < flats.size(); ++k) {
    read_run(flats[k], settings.flat_method, factors, references.flats[k].plane, "reading flats",
             *context);
    if (is_filled(references.flats[k].plane.view(), Voxel{})) {
      fail(ErrorKind::corrupt,
           "{}: the flats at position {} are all zeros, as when they were never written.",
           flats[k].name, position_of(flats[k]));
    }
    subtract_dark(references, references.flats[k], settings.linear);
    if (!darks.empty() && references.notes.empty() && !is_lit(references, references.flats[k])) {
      references.notes.push_back(fmt::format(
          "the flats at position {} are mostly no brighter than the darks, so the result is no "
          "transmission. Check that flats and darks are not swapped or the same frames, and that "
          "the beam was on.",
          position_of(flats[k])));
    }
  }
  references.are_read = true;
  return references;
}

Blend::Blend(const std::vector<References::Entry>& entries, Index position, bool linear) {
  const auto at = [&](std::size_t k) { return static_cast<double>(entries[k].moment.position); };
  const std::size_t after =
      std::ranges::upper_bound(entries, position, {},
                               [](const References::Entry& e) { return e.moment.position; }) -
      entries.begin();
  entry = {std::max<std::size_t>(after, 1) - 1, std::min(after, entries.size() - 1)};
  if (entry[0] != entry[1])
    weight = (static_cast<double>(position) - at(entry[0])) / (at(entry[1]) - at(entry[0]));
  if (linear && weight > 0) return;
  entry.fill(entry[std::exchange(weight, 0) >= 0.5 ? 1 : 0]);
}

}  // namespace voxmill::scan
