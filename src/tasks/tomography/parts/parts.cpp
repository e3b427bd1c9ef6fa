#include "tasks/tomography/parts/parts.h"

#include <map>
#include <numeric>

#include "base/error.h"
#include "formats/address.h"
#include "formats/nexus/reduced_frames.h"
#include "tasks/tomography/parts/angles.h"
#include "tasks/tomography/parts/positions.h"

namespace voxmill::tomography {
namespace {

/// Whether one of `darks` can have the exposure time of `moment`.
bool any_suits(const std::vector<Run>& darks, const Moment& moment) {
  return std::ranges::any_of(darks, [&](const Run& dark) {
    return !exposures_differ(dark.moment.exposure, moment.exposure);
  });
}

/// One plane that has angles and needs no flats is no projection, but the sinogram of one row.
Stack open_projections(const Path& path, const ScanOptions& options) {
  Stack stack(path, options.input);
  const bool has_angles = !options.angles.empty() || !options.angles_from.empty();
  if (!has_angles || options.flats != std::vector<std::string>{"none"} ||
      !options.input.axes.empty() || stack.input.volume.info().letters() != "yx")
    return stack;
  OpenOptions as_sinogram = options.input;
  as_sinogram.axes = "zx";
  return {path, as_sinogram};
}

class PartFinder {
 public:
  PartFinder(const Path& path, const ScanOptions& options, const Settings& settings)
      : options_(options), settings_(settings), stack_(open_projections(path, options)) {
    stack_.can_skip = true;
    stack_.reading = {stack_.record.flipped_left_right, stack_.record.flipped_up_down,
                      !settings.options.trust_scan, options.exposure};
    notes_ = stack_.input.stored.notes;
    if (settings.options.energy) stack_.record.energy = settings.options.energy;
    if (settings.options.distance) stack_.record.distance = settings.options.distance;
  }

  ScanParts find() && {
    const ScanRecord& record = stack_.record;
    override_series(stack_, options_);
    mark_skipped();

    const std::vector<Index> frames = kept(stack_.frames_of(FrameKind::projection));
    if (frames.empty())
      fail(ErrorKind::mismatch, "there are no projections{}.",
           options_.skip_frames.empty() ? "" : " beside the skipped frames");
    std::vector<Moment> moments;
    for (const Index frame : frames) moments.push_back(stack_.moment_of({frame}));
    ScanParts parts{
        stack_.select(frames, FrameKind::projection,
                      checked_angles(stack_, frames, settings_.options.trust_scan, notes_)),
        std::move(moments)};
    if (std::ranges::count(options_.flats, "none") == 0) {
      find_runs(parts);
    } else if (options_.flats.size() > 1 || !options_.darks.empty() || settings_.distortion_tile) {
      fail(ErrorKind::invalid_argument,
           "`flats=none` stands for projections that are corrected already, so other flats, "
           "`darks=` and `distortion` do not apply.");
    }
    notes_.insert(notes_.end(), record.angle_notes.begin(), record.angle_notes.end());
    if (!settings_.current)
      notes_.insert(notes_.end(), record.current_notes.begin(), record.current_notes.end());
    parts.flips = describe_flips(record);
    parts.energy = record.energy;
    parts.distance = record.distance;
    parts.angles_origin = record.stated_angles().origin;
    parts.currents_origin = record.currents.origin;
    parts.files = stack_.files;
    parts.files.insert(parts.files.end(), files_.begin(), files_.end());
    parts.notes = std::move(notes_);
    for (Remark& note : parts.notes) note.is_warning = true;
    return parts;
  }

 private:
  void find_runs(ScanParts& parts) {
    parts.flats = runs_of(FrameKind::flat, options_.flats);
    parts.darks = runs_of(FrameKind::dark, options_.darks);
    complete_darks(parts);
    check_runs(parts.flats, parts.darks, frame_shape(parts.projections.info(), "it"));
    for (Run& run : parts.flats) run.moment.factor = settings_.options.flat_factor;

    parts.current = check_moments(parts.moments, moments_of(parts.flats), settings_, notes_);
    if (parts.darks.empty())
      notes_.push_back(make_warning(
          "no_darks", "there are no darks, so the dark is 0. To name some, pass `darks=`."));
    const auto& flat_time = parts.flats[0].moment.exposure;
    if (settings_.options.flat_factor != 1 &&
        exposures_differ(parts.moments[0].exposure, flat_time)) {
      notes_.push_back(make_warning(
          "exposure_counted_twice",
          "the file's exposure times scale the flats already, and `flat_factor=` does so again. "
          "If it is to take their place, pass `exposure=off`."));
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

  std::vector<Run> runs_of(FrameKind kind, const std::vector<std::string>& named) {
    if (named.empty()) return own_runs(kind);
    std::vector<Run> runs;
    for (const std::string& name : named) {
      for (Run& run : named_runs(name, kind)) {
        if (auto note = warn_of_position(run, name_of(kind), std::ssize(stack_.record.kinds)))
          notes_.push_back(std::move(*note));
        runs.push_back(std::move(run));
      }
    }
    return runs;
  }

  std::vector<Run> own_runs(FrameKind kind) const {
    std::vector<Run> runs = stack_.runs_apart(kind, std::nullopt);
    for (const Range& range : stack_.record.runs(kind)) {
      std::vector<Index> frames(range.size());
      std::iota(frames.begin(), frames.end(), range.begin);
      for (Run& run : stack_.runs_of(kept(std::move(frames)), kind)) runs.push_back(std::move(run));
    }
    return runs;
  }

  /// Adds the darks that frames need beside those that were named or found: the file's own for an
  /// exposure time that no named ones have, and another scan's for the flats from that scan.
  void complete_darks(ScanParts& parts) {
    std::vector<Run>& darks = parts.darks;
    std::vector<Moment> unserved = parts.moments;
    for (const Run& flat : parts.flats) {
      if (flat.moment.other_scan == 0) unserved.push_back(flat.moment);
    }
    std::erase_if(unserved, [&](const Moment& moment) { return any_suits(darks, moment); });
    if (!options_.darks.empty() && !unserved.empty()) {
      const std::vector<Run> named = darks;
      for (Run& run : own_runs(FrameKind::dark)) {
        const auto serves = [&](const Moment& moment) {
          return !exposures_differ(run.moment.exposure, moment.exposure);
        };
        if (!any_suits(named, run.moment) && std::ranges::any_of(unserved, serves))
          darks.push_back(std::move(run));
      }
    }
    const std::vector<Run> common = darks;
    for (const Run& flat : parts.flats) {
      if (flat.moment.other_scan == 0 ||
          (!options_.darks.empty() && any_suits(common, flat.moment)))
        continue;
      const Stack& other_scan = other_scans_[flat.moment.other_scan - 1];
      std::vector<Run> borrowed = other_scan.runs_apart(FrameKind::dark, flat.moment.position);
      if (borrowed.empty())
        borrowed = other_scan.runs_of(other_scan.frames_of(FrameKind::dark), FrameKind::dark);
      files_.insert(files_.end(), other_scan.files.begin(), other_scan.files.end());
      for (Run& run : borrowed) {
        run.moment.position = flat.moment.position;
        // A scan without darks is better served by the other's than by none.
        run.moment.other_scan = common.empty() ? 0 : flat.moment.other_scan;
        if (common.empty() || !exposures_differ(run.moment.exposure, flat.moment.exposure))
          darks.push_back(std::move(run));
      }
    }
  }

  /// Opens the runs that NAME or NAME@P stands for. What opens as one image or as a scan is one
  /// run.
  std::vector<Run> named_runs(std::string name, FrameKind kind) {
    const std::size_t sign = name.rfind('@');
    const auto position = sign == std::string::npos || is_present(name)
                              ? std::nullopt
                              : to_integer(std::string_view(name).substr(sign + 1));
    if (position) name.resize(sign);
    if (const auto value = is_present(name) ? std::nullopt : to_real(name);
        value && std::isfinite(*value)) {
      Run run = stack_.constant_run(*value, position.value_or(0), name);
      run.is_number = true;
      return {run};
    }
    std::vector<ReducedFrame> reduced;
    const Address address = Address::parse(stack_.whole_name(name));
    try {
      return runs_of_input(name, position.value_or(0), kind);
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
      Run run = runs_of_input(fmt::format("{}::{}", address.file.native(), frame.path),
                              position.value_or(frame.position), kind)
                    .at(0);
      if (frame.current) run.moment.current = in_unit_of_scan(*frame.current);
      if (options_.exposure) run.moment.exposure = frame.exposure;
      runs.push_back(std::move(run));
    }
    return runs;
  }

  /// Converts the current of reduced flats, which has no unit, by the power of 1000 that brings it
  /// nearest to the scan's. No ring's current changes thirtyfold within a scan.
  double in_unit_of_scan(double current) const {
    double highest = 0;
    for (const double value : stack_.record.currents.values) {
      if (std::isfinite(value)) highest = std::max(highest, value);
    }
    return highest > 0 ? current * std::pow(1e3, std::round(std::log10(highest / current) / 3))
                       : current;
  }

  /// Frames of the same detector are stored alike, so all are flipped as the scan's are.
  Stack open_input_of_run(const std::string& name) {
    Stack stack(stack_.whole_name(name), {});
    stack.reading = stack_.reading;
    if (const std::string flips = describe_flips(stack.record);
        !flips.empty() && flips != describe_flips(stack_.record) && !settings_.options.trust_scan) {
      fail(ErrorKind::mismatch,
           "the detector of {} is flipped {}, unlike that of the scan. If both store their pixels "
           "alike, pass `trust_scan`.",
           stack.name, flips);
    }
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
    notes_.insert(notes_.end(), stack.input.stored.notes.begin(), stack.input.stored.notes.end());
    return stack;
  }

  /// Returns one run of flats, or one run of darks for each exposure time.
  std::vector<Run> runs_of_input(const std::string& name, Index position, FrameKind kind) {
    const Index first_note = std::ssize(notes_);
    Stack stack = open_input_of_run(name);
    std::vector<Run> runs = stack.runs_apart(kind, position);
    files_.insert(files_.end(), stack.files.begin(), stack.files.end());
    if (runs.empty()) {
      std::vector<Index> frames = stack.frames_of(kind);
      if (frames.empty()) {
        frames = stack.frames_of(FrameKind::projection);
        if (frames.size() != stack.record.kinds.size() || !stack.record.flats.path.empty())
          fail(ErrorKind::mismatch, "{} is a scan without {}.", stack.name, name_of(kind));
      }
      runs = stack.runs_of(frames, kind);
    }
    for (Run& run : runs) run.moment.position = position;
    if (stack.input.stored.format != "hdf5")
      check_merging(runs[0], stack.input.stored, kind, first_note);
    if (kind == FrameKind::dark) return runs;
    // Of flats with several exposure times, those with the projections' serve best.
    const Moment projections = stack_.moment_of(stack_.frames_of(FrameKind::projection));
    const auto same = std::ranges::find_if(runs, [&](const Run& run) {
      return !exposures_differ(run.moment.exposure, projections.exposure);
    });
    Run flats = same == runs.end() ? runs[0] : *same;
    if (stack.input.stored.scan) {
      other_scans_.push_back(std::move(stack));
      flats.moment.other_scan = static_cast<int>(other_scans_.size());
    }
    return {flats};
  }

  /// The notes from `first_note` on are those of the run's input.
  void check_merging(const Run& run, const StoredImage& stored, FrameKind kind, Index first_note) {
    auto warning =
        warn_of_merged_runs(run, stored.files, name_of(kind), std::ssize(stack_.record.kinds));
    if (!warning) return;
    // The warning says more than those about the numbering of the files.
    const auto is_of_numbering = [](const Remark& note) {
      return note.code == "numbering_gap" || note.code == "irregular_names";
    };
    notes_.erase(std::remove_if(notes_.begin() + first_note, notes_.end(), is_of_numbering),
                 notes_.end());
    notes_.push_back(std::move(*warning));
  }

  const ScanOptions& options_;
  const Settings& settings_;
  Stack stack_;
  std::vector<Stack> other_scans_;  ///< The scans that flats are borrowed from.
  std::vector<bool> skipped_;
  std::vector<Path> files_;
  std::vector<Remark> notes_;
};

}  // namespace

ScanParts find_parts(const Path& path, const ScanOptions& options, const Settings& settings) {
  return naming(without_trailing_slash(path).native(),
                [&] { return PartFinder(path, options, settings).find(); });
}

}  // namespace voxmill::tomography
