#include "tasks/tomography/references.h"

#include "base/error.h"
#include "engine/window.h"
#include "ops/astype/cast.h"
#include "ops/bin/bin.h"
#include "tasks/tomography/run_checks.h"

namespace voxmill::tomography {
namespace {

Info one_frame(Info info) {
  info.shape[axis_z] = 1;
  return info;
}

/// Reduces a run to one frame. It is a step, so that the planner cuts a run that does not fit into
/// bands.
class ReduceFrames final : public Step {
 public:
  /// `samples`, unless null, gets its pixels of the frames as they pass.
  ReduceFrames(const Info& input, FrameMethod method, std::vector<Index> left_out, Samples* samples)
      : Step(one_frame(input)),
        count_(input.shape[axis_z]),
        method_(method),
        left_out_(std::move(left_out)),
        samples_(samples) {}

  Range input_range(int axis, Range output) const override {
    return axis == axis_z ? Range{0, count_} : output;
  }
  Index input_extent(int axis, Index output) const override {
    return axis == axis_z ? count_ : output;
  }
  Index scratch_bytes(const Shape& output) const override {
    return frames_scratch_bytes(count_) +
           (left_out_.empty() ? 0 : Scratch::footprint(count_ * product(output) * 4));
  }

  bool has_gpu_kernel() const override { return true; }

  void apply(const View& in, const View& out, const Device& device,
             Scratch& scratch) const override {
    if (samples_ != nullptr) samples_->take(in);
    if (left_out_.empty()) {
      reduce_frames(device, in, out, method_, scratch);
      return;
    }
    Scratch::Frame frame(scratch);
    const View kept =
        frame.take(DType::float32, in.box.with(axis_z, {0, count_ - std::ssize(left_out_)}));
    for (Index z = 0, next = 0; z < count_; ++z) {
      if (std::ranges::binary_search(left_out_, z)) continue;
      copy(in.sub(in.box.with(axis_z, {z, z + 1})),
           kept.sub(kept.box.with(axis_z, {next, next + 1})));
      ++next;
    }
    reduce_frames(device, kept, out, method_, scratch);
  }

 private:
  Index count_;
  FrameMethod method_;
  std::vector<Index> left_out_;
  Samples* samples_;
};

void read_run(const Run& run, FrameMethod method, const std::vector<Index>& left_out,
              Samples* samples, const Shape& factors, const Plane& plane, std::string_view task,
              Context& context) {
  Chain chain = run.frames;
  if (chain.info().dtype != DType::float32)
    chain = chain.then(make_cast(chain.info(), DType::float32));
  chain = chain.then(std::make_shared<ReduceFrames>(chain.info(), method, left_out, samples));
  if (factors != ones) chain = chain.then(make_bin(chain.info(), factors, BlockMethod::mean));
  read_window(chain, plane.view(), context, run.name, task);
}

/// Subtracts with the arithmetic of the kernel, so that a dead pixel's flat is exactly 0.
void subtract_dark(const References& references, const References::Entry& flat, bool linear) {
  const Blend blend = blend_darks(moments_of(references.darks), flat.moment, linear);
  const auto first = references.darks[blend.entry[0]].plane.pixels();
  const auto second = references.darks[blend.entry[1]].plane.pixels();
  const auto weight = static_cast<float>(blend.weight);
  const auto pixels = flat.plane.pixels();
  for (std::size_t i = 0; i < pixels.size(); ++i)
    pixels[i] -= first[i] + weight * (second[i] - first[i]);
}

/// Whether a flat, less its dark, shows a beam in a sample of its pixels. A narrow beam shows in
/// their sum, while their count withstands the huge values that mark a detector's gaps.
bool is_lit(const References& references, const References::Entry& flat) {
  constexpr double margin = 0.05;
  const Blend blend = blend_darks(moments_of(references.darks), flat.moment, false);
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

[[noreturn]] void refuse_blank_flats(const Run& run) {
  const Cause cause{ErrorKind::corrupt, "blank_frames"};
  const std::string fault =
      name_run(run, "flats") + " are all zeros, as when they were never written.";
  if (!run.can_skip) fail(cause, "{} Name others with `flats=`.", fault);
  fail(cause, "{} Pass `skip_frames={}:{}`, or name others with `flats=`.", fault,
       run.numbers.front(), run.numbers.back() + 1);
}

Index position_of(const Run& run) {
  return run.moment.position;
}

/// Fills the planes of `references`, whose entries are in the order of the runs.
class ReferenceReader {
 public:
  ReferenceReader(const std::vector<Run>& flats, const std::vector<Run>& darks,
                  const Shape& factors, const Settings& settings, Context& context,
                  References& references)
      : flats_(flats),
        darks_(darks),
        factors_(factors),
        settings_(settings),
        context_(context),
        references_(references) {}

  void read(const std::vector<Run>& projections) {
    const bool checks = !settings_.options.trust_scan;
    SampledScan scan{grid_for(flats_[0].frames)};
    for (const bool are_flats : {false, true}) {
      for (std::size_t k = 0; k < runs(are_flats).size(); ++k) {
        const Run& run = runs(are_flats)[k];
        SampledRun& sampled = (are_flats ? scan.flats : scan.darks)
                                  .emplace_back(&run, Samples(scan.grid, count_of(run)));
        reduce(are_flats, k, {}, checks ? &sampled.samples : nullptr);
        if (are_flats && is_filled(references_.flats[k].plane.view(), Voxel{}))
          refuse_blank_flats(run);
      }
    }
    RunFaults faults;
    if (checks) {
      faults = check_samples(std::move(scan), projections);
      leave_out(false, faults.outlying_darks);
      leave_out(true, faults.outlying_flats);
    }
    for (const References::Entry& flat : references_.flats)
      subtract_dark(references_, flat, settings_.linear);
    require_beam(faults, checks);
    if (faults.refusal) throw_refusal(ErrorKind::mismatch, *faults.refusal);
    references_.notes.insert(references_.notes.end(), faults.warnings.begin(),
                             faults.warnings.end());
  }

 private:
  static Index count_of(const Run& run) { return run.frames.info().shape[axis_z]; }
  const std::vector<Run>& runs(bool are_flats) const { return are_flats ? flats_ : darks_; }

  SampleGrid grid_for(const Chain& frames) const {
    Index count = 0;
    for (const bool are_flats : {false, true}) {
      for (const Run& run : runs(are_flats)) count += count_of(run);
    }
    return {frame_shape(frames.info(), "flats"), count};
  }

  void reduce(bool are_flats, std::size_t k, const std::vector<Index>& left_out, Samples* samples) {
    read_run(runs(are_flats)[k], are_flats ? settings_.flat_method : settings_.dark_method,
             left_out, samples, factors_,
             (are_flats ? references_.flats : references_.darks)[k].plane,
             are_flats ? "reading flats" : "reading darks", context_);
  }

  SampledRun sample(const Run& run, bool whole, const SampleGrid& grid) {
    return {&run, Samples::read(whole ? run.whole.value_or(run.frames) : run.frames, grid, context_,
                                run.name)};
  }

  RunFaults check_with_projections(SampledScan scan, const std::vector<Run>& projections,
                                   bool whole) {
    for (const Run& projection : projections) {
      try {
        scan.projections.push_back(sample(projection, whole, scan.grid));
      } catch (const Error& error) {
        // A projection that cannot be read is refused when it is wanted, and it may never be.
        if (!is_fault_of_input(error)) throw;
      }
    }
    return find_faults(scan, settings_.linear);
  }

  /// A crop may lie beside the beam, so what seems wrong in one is checked again on the whole
  /// frames.
  RunFaults check_samples(SampledScan scan, const std::vector<Run>& projections) {
    RunFaults faults = check_with_projections(std::move(scan), projections, false);
    if (!faults.any() || !flats_[0].whole) return faults;
    SampledScan whole{grid_for(flats_[0].whole.value_or(flats_[0].frames))};
    for (const Run& run : flats_) whole.flats.push_back(sample(run, true, whole.grid));
    for (const Run& run : darks_) whole.darks.push_back(sample(run, true, whole.grid));
    return check_with_projections(std::move(whole), projections, true);
  }

  void leave_out(bool are_flats, const std::vector<std::vector<Index>>& outliers) {
    for (std::size_t k = 0; k < outliers.size(); ++k) {
      if (outliers[k].empty()) continue;
      reduce(are_flats, k, outliers[k], nullptr);
      if (!are_flats || flats_[k].currents.empty()) continue;
      std::vector<double> currents = flats_[k].currents;
      for (const Index place : outliers[k])
        currents[place] = std::numeric_limits<double>::quiet_NaN();
      if (const double current = median_of_known(std::move(currents)); current > 0)
        references_.flats[k].moment.current = current;
    }
  }

  void require_beam(const RunFaults& faults, bool checks) {
    for (std::size_t k = 0; k < flats_.size() && !darks_.empty(); ++k) {
      if ((checks && std::ranges::count(faults.unlit, k) == 0) ||
          is_lit(references_, references_.flats[k]))
        continue;
      const Blend dark = blend_darks(moments_of(darks_), flats_[k].moment, false);
      const std::string cause = fmt::format(
          "are no brighter than {}, as when the two are swapped, the beam was off or the darks are "
          "lit",
          name_run(darks_[dark.entry[0]], "darks"));
      if (checks) throw_refusal(ErrorKind::mismatch, refusal_of(flats_[k], "flats", cause));
      references_.notes.push_back(
          make_warning("unlit_flats", "{} {}.", name_run(flats_[k], "flats"), cause));
      return;
    }
  }

  const std::vector<Run>& flats_;
  const std::vector<Run>& darks_;
  Shape factors_;
  const Settings& settings_;
  Context& context_;
  References& references_;
};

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
  if (flats.empty())
    fail(ErrorKind::mismatch,
         "there are no flats. Name some with `flats=`, or pass `flats=none` if the projections are "
         "corrected already.");
  for (const auto& [runs, kind] : {std::pair(&flats, "flats"), std::pair(&darks, "darks")}) {
    for (const Run& run : *runs) {
      const Shape own = frame_shape(run.frames.info(), fmt::format("the {} of {}", kind, run.name));
      if (own != frame) {
        fail(ErrorKind::mismatch, "the {} of {} are {} x {}, but the other frames are {} x {}.",
             kind, run.name, own[axis_y], own[axis_x], frame[axis_y], frame[axis_x]);
      }
      const bool are_darks = runs == &darks;
      const auto shares_position = [&](const Run& other) {
        return position_of(other) == position_of(run) &&
               !(are_darks && (other.moment.other_scan != run.moment.other_scan ||
                               exposures_differ(other.moment.exposure, run.moment.exposure)));
      };
      if (std::ranges::count_if(*runs, shares_position) > 1) {
        fail(ErrorKind::mismatch,
             "two runs of {} stand at position {}. Give each its own, as in {}@100.", kind,
             position_of(run), run.name);
      }
    }
  }
}

References make_references(std::vector<Run> flats, std::vector<Run> darks,
                           const std::vector<Run>& projections, const Shape& factors,
                           const Settings& settings, Context* context) {
  References references{frame_shape(reduced(flats.at(0).frames.info(), factors, false), "flats")};
  for (const auto& [runs, entries] :
       {std::pair(&flats, &references.flats), std::pair(&darks, &references.darks)}) {
    std::ranges::stable_sort(*runs, {}, position_of);
    for (const Run& run : *runs) entries->push_back({run.moment, Plane(references.frame)});
  }
  if (darks.empty()) references.darks.push_back({{}, Plane(references.frame)});
  if (context == nullptr) return references;
  context->reserve(references.byte_count());
  ReferenceReader(flats, darks, factors, settings, *context, references).read(projections);
  references.are_read = true;
  for (const Remark& warning : references.notes) context->tell(warning);
  return references;
}

}  // namespace voxmill::tomography
