#pragma once

#include "tasks/match/filters/lens_settings.h"

namespace voxmill::matching {

/// What one file says of each tilt. Lists that it lacks are empty.
struct TiltFile {
  std::string kind = "a list";  ///< The format, as messages name it.
  /// Whether the tilts were put in the order of their angles, as those of an mdoc or a STAR file
  /// are.
  bool is_sorted = false;
  std::vector<double> angles;        ///< In degrees.
  std::vector<double> dose;          ///< The dose accumulated before the tilt.
  std::vector<double> defocus;       ///< In micrometers.
  std::vector<double> phase_shift;   ///< In degrees.
  std::vector<double> tilts_before;  ///< How many tilts were taken before this one.
  /// How many of the file's unit of defocus make a micrometer.
  double defocus_unit = 1;
  LensSettings lens;
};

/// What a plain list holds.
enum class TiltValue : std::uint8_t { angle, dose, defocus };

/// Recognises the format by content. Errors name the file.
TiltFile read_tilt_file(const Path& path, TiltValue wanted);

}  // namespace voxmill::matching
