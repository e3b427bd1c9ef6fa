#pragma once

#include "formats/open.h"
#include "tasks/tomography/parts/runs.h"

namespace voxmill::tomography {

/// Returns "flats", "darks" or "projections".
std::string_view name_of(FrameKind kind);

/// How the frames of a scan, and all flats and darks for it, are read.
struct Reading {
  bool flips_left_right = false;
  bool flips_up_down = false;
  bool refuses_blanks = true;
  bool has_exposures = true;
};

/// An input whose frames run along z, and what is known of each.
struct Stack {
  Stack(const Path& path, OpenOptions options);

  /// Completes a name of the form "::/path" with this input's own file.
  std::string whole_name(const std::string& other) const;

  std::vector<Index> frames_of(FrameKind kind) const;

  /// Returns the frames with these rising numbers, which serve as `kind`. They keep their place in
  /// the source's grains, as far as they are consecutive.
  Chain select(const std::vector<Index>& frames, FrameKind kind,
               std::optional<std::vector<double>> angles = {}) const;

  /// A run's current and exposure are the medians of its frames'.
  Moment moment_of(const std::vector<Index>& frames) const;

  /// Returns one run for each exposure time among the frames, at the position of its first frame.
  std::vector<Run> runs_of(const std::vector<Index>& frames, FrameKind kind) const;

  /// One frame of this input's shape, whose pixels all have the value.
  Run constant_run(double value, Index position, std::string origin) const;

  /// The flats or darks that the file keeps apart from these frames. With `position` they are one
  /// run there.
  std::vector<Run> runs_apart(FrameKind kind, std::optional<Index> position) const;

  std::string name;
  Opened input;
  ScanRecord record;
  Reading reading;
  bool can_skip = false;  ///< Whether the option `skip_frames` counts these frames.
  /// The files of this input, and of all that `runs_apart` has opened.
  mutable std::vector<Path> files;
};

}  // namespace voxmill::tomography
