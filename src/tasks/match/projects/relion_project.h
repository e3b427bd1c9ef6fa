#pragma once

#include "tasks/match/filters/lens_settings.h"
#include "voxmill/voxmill.h"

// RELION 5 lists a project's tomograms in a STAR file, with the file of each one's tilt series.

namespace voxmill::matching {

/// One row of the list. Its files may be missing.
struct ProjectTomogram {
  std::string name;
  Path file;  ///< It is empty if the row names no tomogram.
  /// What `file` is, unless it is the plain tomogram: "half" or "denoised".
  std::string_view stand_in;
  Path tilt_series;
  LensSettings lens;
  std::optional<double> pixel_size;  ///< That of the tilt series, in angstroms.
  std::optional<double> binning;
  std::array<std::optional<double>, 3> size;  ///< Along x, y and z, in pixels of the tilt series.
  std::optional<double> hand;

  std::optional<double> voxel_size() const {
    return pixel_size && binning ? std::optional(*pixel_size * *binning) : std::nullopt;
  }
};

struct RelionProject {
  Path file;
  std::vector<ProjectTomogram> tomograms;

  /// Returns nothing if the file does not list tilt series. Errors name the file.
  static std::optional<RelionProject> read(const Path& path);

  /// Returns the row that has this tomogram's file, or else the first of these names.
  const ProjectTomogram& find(const Path& tomogram, const std::vector<std::string>& names) const;
  /// Throws unless all tomograms are there, and with `needs_series` all tilt series too.
  void require_files(bool needs_series) const;
  void require_series(const ProjectTomogram& row) const;
  /// Opens a row's tomogram. It gets the project's voxel size if its file states none.
  Volume open(const ProjectTomogram& row, OpenOptions options) const;
  /// Throws if the tomogram's extent is not the one that its row states.
  void check_extent(const ProjectTomogram& row, const Volume& tomogram) const;
};

/// Whether a tilt series' file is of a job that reconstructed its tomograms with the CTF corrected.
bool job_corrected_ctf(const Path& tilt_series);

}  // namespace voxmill::matching
