#include "tasks/tomography/parts/stack.h"

#include "base/error.h"
#include "formats/address.h"
#include "tasks/tomography/parts/blank_frames.h"
#include "tasks/tomography/parts/flips.h"
#include "tasks/tomography/references.h"

namespace voxmill::tomography {
namespace {

/// areaDetector leaves one frame of zeros where none was taken, perhaps without writing it.
bool is_placeholder(const std::string& name) {
  const Opened input = open_input(name, {});
  const Shape& shape = input.volume.source().layout().shape;
  return shape[axis_t] * shape[axis_c] * shape[axis_z] == 1 && is_blank(input.volume.source(), 0);
}

Chain constant_frame(float value, Shape shape) {
  shape[axis_z] = 1;
  Info info{.shape = shape, .dtype = DType::float32};
  for (const int axis : spatial_axes) info.axes[axis].present = true;
  const auto pixel = std::make_shared<float>(value);
  // Without strides, every pixel is this one.
  const View view{reinterpret_cast<std::byte*>(pixel.get()), DType::float32, Box::of(shape)};
  return {make_memory_source(view, false, pixel), info};
}

/// The frames of a single sinogram are one row of square pixels.
Info with_rows(Info info) {
  if (info.letters() != "zx") return info;
  info.axes[axis_y] = info.axes[axis_x];
  info.axes[axis_y].translation = 0;
  return info;
}

}  // namespace

std::string_view name_of(FrameKind kind) {
  if (kind == FrameKind::flat) return "flats";
  return kind == FrameKind::dark ? "darks" : "projections";
}

Stack::Stack(const Path& path, OpenOptions options)
    : name(path.native()), input(open_input(path, options, Purpose::frames)) {
  // A stack of frames is often saved as a time series.
  if (const std::string axes = input.volume.info().letters();
      options.axes.empty() && (axes == "tyx" || axes == "cyx") &&
      input.stored.dimensions.back().letter == 'x') {
    options.axes = "zyx";
    input = open_input(path, options, Purpose::frames);
  }
  naming(name, [&] { frame_shape(with_rows(input.volume.info()), "it"); });
  if (input.stored.scan && input.stored.dimensions[0].letter != 'z')
    fail(ErrorKind::mismatch, "the frames of a scan run along its first axis, so that must be z.");
  if (input.stored.scan) record = *input.stored.scan;
  record.kinds.resize(input.volume.info().shape[axis_z], FrameKind::projection);
  if (!input.stored.scan) {
    record.angles.values = input.volume.info().angles();
    record.exposures = input.stored.exposures;
  }
  files = input.stored.files;
}

std::string Stack::whole_name(const std::string& other) const {
  return other.starts_with("::") ? Address::parse(name).file.native() + other : other;
}

std::vector<Index> Stack::frames_of(FrameKind kind) const {
  std::vector<Index> frames;
  for (Index i = 0; i < std::ssize(record.kinds); ++i) {
    if (record.kinds[i] == kind) frames.push_back(i);
  }
  return frames;
}

Chain Stack::select(const std::vector<Index>& frames, FrameKind kind,
                    std::optional<std::vector<double>> angles) const {
  const Chain& all = input.volume;
  std::vector<Index> stored;
  stored.reserve(frames.size());
  for (const Index frame : frames)
    stored.push_back(all.input_range(axis_z, {frame, frame + 1}).begin);
  const Index lead =
      all.source().layout().raw ? 0 : stored.at(0) % all.source().layout().grain[axis_z];
  stored.insert(stored.begin(), lead, -1);
  Info info = with_rows(all.source_info());
  info.shape[axis_z] = std::ssize(stored);
  info.axes[axis_z] = {.present = true, .translation = static_cast<double>(-lead)};
  info.projections = nullptr;
  if (angles) {
    info.projections = std::make_shared<Projections>(Projections{
        .angles = std::move(*angles), .energy = record.energy, .distance = record.distance});
  }
  SourcePtr source = select_frames(all.shared_source(), std::move(stored));
  // An image of zeros is a dark that its maker meant. Blank flats are judged with the others.
  const bool is_dark = kind == FrameKind::dark && input.stored.format == "hdf5";
  if (reading.refuses_blanks && (kind == FrameKind::projection || is_dark) &&
      info.shape[axis_t] * info.shape[axis_c] == 1) {
    std::vector<Index> numbers = frames;
    numbers.insert(numbers.begin(), lead, -1);
    source = refusing_blanks(
        source, std::move(numbers),
        [input = name, kind, skips = can_skip](const std::vector<Index>& blank) {
          const std::string fault =
              fmt::format("{}: the {} in {} are all zeros, as when they were never written.", input,
                          name_of(kind), name_frames(blank));
          Remark refusal =
              skips ? make_warning("blank_frames", "{} Pass `skip_frames={}:{}`.", fault,
                                   blank.front(), blank.back() + 1)
                    : make_warning("blank_frames", "{} Name others with `darks=`.", fault);
          refusal.text += phrase(" If the detector did count nothing, pass `trust_scan`.");
          return refusal;
        });
  }
  Chain chain(source, info);
  // A data URL may have a slice, which applies to the other axes too.
  Box box = all.input_box(Box::of(all.info().shape)).with(axis_z, {lead, info.shape[axis_z]});
  Shape steps = ones;
  for (const int axis : {axis_y, axis_x}) {
    steps[axis] = all.info().shape[axis] > 1 ? all.input_range(axis, {1, 2}).begin - box.begin[axis]
                                             : box.extent(axis);
    if (axis == axis_y ? reading.flips_up_down : reading.flips_left_right)
      chain = flipped(chain, axis, box);
  }
  return box == Box::of(chain.info().shape) && steps == ones
             ? chain
             : chain.then(make_slice(chain.info(), box, steps));
}

Moment Stack::moment_of(const std::vector<Index>& frames) const {
  const auto median = [&](const FrameValues& all) -> std::optional<double> {
    if (all.values.empty()) return std::nullopt;
    std::vector<double> values;
    for (const Index frame : frames) values.push_back(all.values[frame]);
    return median_of_known(std::move(values));
  };
  return {frames.at(0), median(record.currents),
          reading.has_exposures ? median(record.exposures) : std::nullopt};
}

std::vector<Run> Stack::runs_of(const std::vector<Index>& frames, FrameKind kind) const {
  const std::vector<double>& times = record.exposures.values;
  std::vector<std::vector<Index>> groups;
  for (const Index frame : frames) {
    const auto group = std::ranges::find_if(groups, [&](const std::vector<Index>& members) {
      return !reading.has_exposures || times.empty() ||
             !exposures_differ(times[members[0]], times[frame]);
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(frame);
  }
  std::vector<Run> runs;
  for (const std::vector<Index>& group : groups) {
    Run run{select(group, kind), moment_of(group), name, group, {}, can_skip};
    for (std::size_t i = 0; i < group.size() && !record.currents.values.empty(); ++i)
      run.currents.push_back(record.currents.values[group[i]]);
    runs.push_back(std::move(run));
  }
  return runs;
}

Run Stack::constant_run(double value, Index position, std::string origin) const {
  return {.frames = constant_frame(static_cast<float>(value), input.volume.info().shape),
          .moment = {position},
          .name = std::move(origin)};
}

std::vector<Run> Stack::runs_apart(FrameKind kind, std::optional<Index> position) const {
  const FramesApart& apart = record.apart(kind);
  const auto within = [&](const std::string& path) { return whole_name("::" + path); };
  std::vector<Run> runs;
  if (apart.value && (apart.path.empty() || is_placeholder(within(apart.path)))) {
    runs.push_back(constant_run(*apart.value, position.value_or(0), within(apart.value_origin)));
  } else if (!apart.path.empty()) {
    Stack stack(within(apart.path), {});
    stack.reading = reading;
    files.insert(files.end(), stack.files.begin(), stack.files.end());
    const bool are_placed = !position && apart.positions.size() == stack.record.kinds.size();
    std::vector<std::pair<Index, std::vector<Index>>> groups;
    for (const Index frame : stack.frames_of(FrameKind::projection)) {
      const Index at = are_placed ? apart.positions[frame] : position.value_or(0);
      // Frames that were taken while the sample turned on are one run.
      if (frame == 0 || (are_placed && at > apart.positions[frame - 1] + 1))
        groups.emplace_back(at, std::vector<Index>());
      groups.back().second.push_back(frame);
    }
    for (const auto& [at, frames] : groups)
      runs.push_back({stack.select(frames, kind), {at}, stack.name, frames});
  }
  for (Run& run : runs) run.moment.exposure = reading.has_exposures ? apart.exposure : std::nullopt;
  return runs;
}

}  // namespace voxmill::tomography
