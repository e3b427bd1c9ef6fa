#include "scan/parts.h"

#include <map>
#include <numbers>
#include <numeric>

#include "base/error.h"
#include "formats/address.h"
#include "formats/nexus.h"
#include "formats/open.h"
#include "formats/reduced_frames.h"
#include "formats/series.h"
#include "hdf5/dataset.h"
#include "scan/number_list.h"
#include "scan/positions.h"

namespace voxmill::scan {
namespace {

std::string_view name_of(FrameKind kind) {
  return kind == FrameKind::flat ? "flats" : "darks";
}

/// An input whose frames run along z, and what is known of each.
struct Stack {
  Stack(const Path& path, OpenOptions options)
      : name(path.native()), input(open_input(path, options, Purpose::frames)) {
    // A stack of frames is often saved as a time series.
    if (const std::string axes = input.volume.info().letters();
        options.axes.empty() && (axes == "tyx" || axes == "cyx") &&
        input.stored.dimensions.back().letter == 'x') {
      options.axes = "zyx";
      input = open_input(path, options, Purpose::frames);
    }
    naming(name, [&] { frame_shape(input.volume.info(), "it"); });
    if (input.stored.scan && input.stored.dimensions[0].letter != 'z')
      fail(ErrorKind::mismatch,
           "the frames of a scan run along its first axis, so that must be z.");
    if (input.stored.scan) record = *input.stored.scan;
    record.kinds.resize(input.volume.info().shape[axis_z], FrameKind::projection);
    if (!input.stored.scan) record.angles.values = input.volume.info().angles();
  }

  std::vector<Index> frames_of(FrameKind kind) const {
    std::vector<Index> frames;
    for (Index i = 0; i < std::ssize(record.kinds); ++i) {
      if (record.kinds[i] == kind) frames.push_back(i);
    }
    return frames;
  }

  /// Some of the frames, which rise. They keep their place in the source's grains, as far as they
  /// are consecutive.
  Chain select(const std::vector<Index>& frames,
               std::optional<std::vector<double>> angles = {}) const {
    const Chain& all = input.volume;
    std::vector<Index> stored;
    stored.reserve(frames.size());
    for (const Index frame : frames)
      stored.push_back(all.input_range(axis_z, {frame, frame + 1}).begin);
    const Index lead =
        all.source().layout().raw ? 0 : stored.at(0) % all.source().layout().grain[axis_z];
    stored.insert(stored.begin(), lead, -1);
    Info info = all.source_info();
    info.shape[axis_z] = std::ssize(stored);
    info.axes[axis_z] = {.present = true, .translation = static_cast<double>(-lead)};
    info.projections =
        angles ? std::make_shared<Projections>(Projections{std::move(*angles)}) : nullptr;
    const Chain chain(select_frames(all.shared_source(), std::move(stored)), info);
    // What a URL's slice takes of the other axes.
    const Box box =
        all.input_box(Box::of(all.info().shape)).with(axis_z, {lead, info.shape[axis_z]});
    Shape steps = ones;
    for (const int axis : {axis_y, axis_x})
      steps[axis] = all.info().shape[axis] > 1
                        ? all.input_range(axis, {1, 2}).begin - box.begin[axis]
                        : box.extent(axis);
    return box == Box::of(info.shape) && steps == ones ? chain
                                                       : chain.then(make_slice(info, box, steps));
  }

  /// A run's current and exposure are the medians of its frames'.
  Moment moment_of(const std::vector<Index>& frames) const {
    const auto median = [&](const FrameValues& all) -> std::optional<double> {
      if (all.values.empty()) return std::nullopt;
      std::vector<double> values;
      for (const Index frame : frames) {
        if (!std::isnan(all.values[frame])) values.push_back(all.values[frame]);
      }
      if (values.empty()) return std::numeric_limits<double>::quiet_NaN();
      std::ranges::sort(values);
      return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
    };
    return {frames.at(0), median(record.currents), median(record.exposures)};
  }

  std::string name;
  Opened input;
  ScanRecord record;
};

class Assembler {
 public:
  Assembler(const Path& path, const ScanOptions& options)
      : options_(options), stack_(path, options.input) {
    take_from(stack_);
  }

  Parts assemble(const Settings& settings) && {
    ScanRecord& record = stack_.record;
    override(record.angles, record.angle_notes, options_.angles, options_.angles_from, "angles",
             to_degrees);
    override(record.currents, record.current_notes, options_.currents, options_.currents_from,
             "currents", to_milliamperes);
    if (!options_.exposure) record.exposures = {};
    mark_skipped();

    const std::vector<Index> frames = kept(stack_.frames_of(FrameKind::projection));
    if (frames.empty())
      fail(ErrorKind::mismatch, "there are no projections{}.",
           options_.skip_frames.empty() ? "" : " beside the skipped frames");
    std::vector<Moment> moments;
    std::vector<double> angles;
    for (const Index frame : frames) {
      moments.push_back(stack_.moment_of({frame}));
      if (!record.angles.values.empty()) angles.push_back(record.angles.values[frame]);
    }
    Parts parts{stack_.select(frames, std::move(angles)), std::move(moments)};
    parts.flats = runs_of(FrameKind::flat, options_.flats, record.flats);
    parts.darks = runs_of(FrameKind::dark, options_.darks, record.darks);
    check_runs(parts.flats, parts.darks, frame_shape(parts.projections.info(), "it"));

    std::vector<Moment> flats;
    for (const Run& run : parts.flats) flats.push_back(run.moment);
    parts.current = check_moments(parts.moments, flats, settings, notes_);
    if (const auto unknown = std::ranges::find_if(frames,
                                                  [&](Index i) {
                                                    return !record.angles.values.empty() &&
                                                           std::isnan(record.angles.values[i]);
                                                  });
        unknown != frames.end()) {
      notes_.push_back(
          fmt::format("some projections have no angle; the first is frame {}.", *unknown));
    }
    if (parts.darks.empty())
      notes_.emplace_back("there are no darks, so the dark is 0. To name some, pass --darks.");
    notes_.insert(notes_.end(), record.angle_notes.begin(), record.angle_notes.end());
    if (!settings.current)
      notes_.insert(notes_.end(), record.current_notes.begin(), record.current_notes.end());
    if (const std::string flips = describe_flips(record); !flips.empty()) {
      notes_.push_back(
          fmt::format("the file says that the detector is flipped {}. The pixels stay as they are "
                      "stored and the "
                      "output does not record it, so flip them before you reconstruct.",
                      flips));
    }
    parts.angles_origin = record.angles.origin;
    parts.currents_origin = record.currents.origin;
    parts.files = std::move(files_);
    parts.notes = std::move(notes_);
    return parts;
  }

 private:
  void take_from(const Stack& stack) {
    const StoredImage& stored = stack.input.stored;
    files_.insert(files_.end(), stored.files.begin(), stored.files.end());
    notes_.insert(notes_.end(), stored.notes.begin(), stored.notes.end());
  }

  /// "::/path" is in the scan's own file.
  std::string whole_name(const std::string& name) const {
    return name.starts_with("::") ? Address::parse(stack_.name).file.native() + name : name;
  }

  void override(FrameValues& series, std::vector<std::string>& notes, std::vector<double> values,
                const std::string& from, std::string_view what,
                double (*factor)(const hdf5::Object&)) {
    const std::vector<Index> projections = stack_.frames_of(FrameKind::projection);
    const std::vector<std::string_view> ends = split(from, ':');
    const bool is_text = !from.empty() && is_file(from) && !hdf5::is_hdf5(from);
    if (ends.size() == 2 && to_real(ends[0]) && to_real(ends[1])) {
      const double steps = std::max(static_cast<double>(projections.size()) - 1, 1.0);
      values.resize(projections.size());
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = std::lerp(to_real(ends[0]).value_or(0), to_real(ends[1]).value_or(0),
                              static_cast<double>(i) / steps);
    } else if (is_text) {
      values = read_number_list(from);
      if (what == "angles") doubt_degrees(values, from);
    } else if (!from.empty()) {
      const Address address = Address::parse(whole_name(from));
      if (address.inner.empty() || !address.slice.empty()) {
        fail(ErrorKind::invalid_argument,
             "the {} '{}' are neither FIRST:LAST, nor a text file that exists, nor a whole HDF5 "
             "dataset, such as ::/entry/{}.",
             what, from, what);
      }
      const hdf5::Object dataset = hdf5::Object::root(address.file).at(address.inner);
      values = hdf5::read_numbers(dataset);
      const double times = factor(dataset);
      for (double& value : values) value *= times;
    }
    if (values.empty() && from.empty()) return;
    notes.clear();
    series.origin = from;
    const std::size_t count = stack_.record.kinds.size();
    if (values.size() == count) {
      series.values = std::move(values);
      return;
    }
    if (values.size() != projections.size()) {
      fail(ErrorKind::mismatch, "there are {} {} for {}, of which {} are projections.",
           values.size(), what, counted(static_cast<Index>(count), "frame"), projections.size());
    }
    if (what == "currents")
      fail(ErrorKind::mismatch, "there are {} currents for {} frames; the flats need theirs too.",
           values.size(), count);
    series.values = stack_.record.spread(values);
  }

  void doubt_degrees(std::vector<double> angles, const std::string& from) {
    std::erase_if(angles, [](double angle) { return std::isnan(angle); });
    if (angles.empty()) return;
    const auto [low, high] = std::ranges::minmax(angles);
    if (high - low > 1 && high - low < 2.1 * std::numbers::pi) {
      notes_.push_back(fmt::format(
          "the angles of {} are taken as degrees, though they span only {:.3g}. If they are "
          "radians, convert them.",
          from, high - low));
    }
  }

  void mark_skipped() {
    const Index count = std::ssize(stack_.record.kinds);
    skipped_.assign(count, false);
    for (const Slice& slice : options_.skip_frames) {
      const auto place = [count](Index index) {
        return std::clamp<Index>(index < 0 ? index + count : index, 0, count);
      };
      const Range range{place(slice.start.value_or(0)), place(slice.stop.value_or(count))};
      if (range.size() <= 0 || slice.step < 1) {
        fail(ErrorKind::mismatch, "the frames to skip, {}:{}, are none of its {}.",
             slice.start.value_or(0), slice.stop.value_or(count), count);
      }
      for (Index i = range.begin; i < range.end; i += std::min(slice.step, count))
        skipped_[i] = true;
    }
  }

  std::vector<Index> kept(std::vector<Index> frames) const {
    std::erase_if(frames, [this](Index frame) { return skipped_[frame]; });
    return frames;
  }

  std::vector<Run> runs_of(FrameKind kind, const std::vector<std::string>& named,
                           const std::string& beside) {
    std::vector<Run> runs;
    for (const std::string& name : named) {
      for (Run& run : named_runs(name, kind)) {
        if (auto note = doubt_position(run, name_of(kind), std::ssize(stack_.record.kinds)))
          notes_.push_back(std::move(*note));
        runs.push_back(std::move(run));
      }
    }
    if (!named.empty()) return runs;
    if (!beside.empty()) runs.push_back(loose_run("::" + beside, 0, kind));
    for (const Range& range : stack_.record.runs(kind)) {
      std::vector<Index> frames(range.size());
      std::iota(frames.begin(), frames.end(), range.begin);
      frames = kept(std::move(frames));
      if (!frames.empty())
        runs.push_back({stack_.select(frames), stack_.moment_of(frames), stack_.name});
    }
    return runs;
  }

  /// Of NAME or NAME@P. What opens as one image or as a scan is one run.
  std::vector<Run> named_runs(std::string name, FrameKind kind) {
    const std::size_t sign = name.rfind('@');
    const auto position = sign == std::string::npos || is_present(name)
                              ? std::nullopt
                              : to_integer(std::string_view(name).substr(sign + 1));
    if (position) name.resize(sign);
    std::vector<ReducedFrame> reduced;
    const Address address = Address::parse(whole_name(name));
    try {
      return {loose_run(name, position.value_or(0), kind)};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::mismatch) throw;
      reduced = naming(name, [&] { return find_reduced_frames(address, name_of(kind)); });
      if (reduced.empty()) throw;
    }
    if (position && reduced.size() > 1) {
      fail(ErrorKind::mismatch,
           "{} holds {} runs of {} with positions of their own. Leave out @{}, or name one run "
           "after the file, as in ::{}.",
           name, reduced.size(), name_of(kind), *position, reduced[0].path);
    }
    std::vector<Run> runs;
    for (const ReducedFrame& frame : reduced) {
      Run run = loose_run(fmt::format("{}::{}", address.file.native(), frame.path),
                          position.value_or(frame.position), kind);
      if (frame.current) run.moment.current = in_unit_of_scan(*frame.current);
      if (options_.exposure) run.moment.exposure = frame.exposure;
      runs.push_back(std::move(run));
    }
    return runs;
  }

  /// Reduced flats have no unit for their current, and no ring's changes thirtyfold within a scan.
  double in_unit_of_scan(double current) const {
    double highest = 0;
    for (const double value : stack_.record.currents.values) {
      if (std::isfinite(value)) highest = std::max(highest, value);
    }
    return highest > 0 ? current * std::pow(1e3, std::round(std::log10(highest / current) / 3))
                       : current;
  }

  Run loose_run(const std::string& name, Index position, FrameKind kind) {
    Stack stack(whole_name(name), {});
    const std::vector<Path>& own = stack_.input.stored.files;
    std::multimap<Path, const Path*> by_name;
    if (stack.input.stored.format != "hdf5" && own.size() >= 3) {
      for (const Path& file : own) by_name.emplace(file.filename(), &file);
    }
    for (const Path& file : stack.input.stored.files) {
      const auto [first, last] = by_name.equal_range(file.filename());
      if (std::any_of(first, last, [&](const auto& other) {
            return is_file(file) && is_within(file, *other.second);
          })) {
        fail(ErrorKind::mismatch,
             "{} would be among the projections too. Name those by a quoted pattern.",
             file.native());
      }
    }
    take_from(stack);
    const std::string& beside = kind == FrameKind::flat ? stack.record.flats : stack.record.darks;
    if (!beside.empty())
      return loose_run(fmt::format("{}::{}", Address::parse(stack.name).file.native(), beside),
                       position, kind);
    std::vector<Index> frames = stack.frames_of(kind);
    if (frames.empty()) {
      frames = stack.frames_of(FrameKind::projection);
      if (frames.size() != stack.record.kinds.size() || !stack.record.flats.empty()) {
        fail(ErrorKind::mismatch, "{} is a scan without {}.", stack.name, name_of(kind));
      }
    }
    if (!options_.exposure) stack.record.exposures = {};
    Run run{stack.select(frames), stack.moment_of(frames), stack.name};
    run.moment.position = position;
    const StoredImage& stored = stack.input.stored;
    if (stored.format == "hdf5") return run;
    if (auto note =
            doubt_one_run(run, stored.files, name_of(kind), std::ssize(stack_.record.kinds))) {
      // This says more than that the numbering has a gap.
      std::vector<Path> files = stored.files;
      std::erase_if(files, [](const Path& file) { return !is_file(file); });
      std::vector<std::string> lesser;
      check_numbering(files, lesser);
      for (const std::string& text : lesser) std::erase(notes_, text);
      notes_.push_back(std::move(*note));
    }
    return run;
  }

  const ScanOptions& options_;
  Stack stack_;
  std::vector<bool> skipped_;
  std::vector<Path> files_;
  std::vector<std::string> notes_;
};

}  // namespace

Parts find_parts(const Path& path, const ScanOptions& options, const Settings& settings) {
  return naming(without_trailing_slash(path).native(),
                [&] { return Assembler(path, options).assemble(settings); });
}

}  // namespace voxmill::scan
