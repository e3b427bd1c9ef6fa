#pragma once

#include "tasks/match/filters/lens_settings.h"

namespace voxmill::matching {

/// A tilt that the tomogram was made without. Its places count from 0, among all tilts.
struct UnusedTilt {
  std::size_t in_file = 0;
  std::size_t by_angle = 0;
};

/// What one file says of each tilt. Lists that it lacks are empty.
struct TiltFile {
  std::string kind = "a list";  ///< The format, as messages name it.
  /// Whether its values belong to another file's tilts by the order of their angles, and not by the
  /// order of their rows.
  bool goes_by_angle = false;
  std::vector<double> angles;        ///< In degrees.
  std::vector<double> dose;          ///< The dose accumulated before the tilt.
  std::vector<double> defocus;       ///< In micrometers.
  std::vector<double> phase_shift;   ///< In degrees.
  std::vector<double> tilts_before;  ///< How many tilts were taken before this one.
  /// How many of the file's unit of defocus make a micrometer.
  double defocus_unit = 1;
  LensSettings lens;
  /// The sample's turn about x, which comes before the tilt about y, in degrees.
  std::vector<double> x_tilts;
  std::vector<UnusedTilt> unused;  ///< The lists above lack these.
  /// Whether the file's program is known to have corrected the CTF in its tomogram.
  bool is_phase_flipped = false;
  /// AreTomo's files do not record how it was told to correct and to save its tomogram.
  bool is_aretomo = false;
  std::vector<double> volume_size;  ///< Along x, y and z, in angstroms.
};

/// Returns the indices of the values, from the least to the greatest.
std::vector<std::size_t> order_of_values(const std::vector<double>& values);

/// Removes the unused tilts from each list of `file` that has a value for all `count` tilts.
void drop_unused(TiltFile& file, std::size_t count, const std::vector<UnusedTilt>& unused,
                 bool by_angle);

/// Returns the values of the first of these columns that a STAR table has, or else none.
std::vector<double> star_numbers(const Table& table, std::initializer_list<std::string> names);

/// What a plain list holds.
enum class TiltValue : std::uint8_t { angle, dose, defocus };

/// Recognises the format by content. Errors name the file.
TiltFile read_tilt_file(const Path& path, TiltValue wanted);

}  // namespace voxmill::matching
