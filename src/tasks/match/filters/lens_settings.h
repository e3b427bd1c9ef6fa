#pragma once

#include "text/numbers.h"
#include "text/star.h"
#include "voxmill/match.h"

namespace voxmill::matching {

/// What a file says of the microscope, in the units of FilterOptions.
struct LensSettings {
  std::optional<double> voltage;
  std::optional<double> spherical_aberration;
  std::optional<double> amplitude_contrast;
  std::string file;  ///< The file that states them.
};

/// Sets what `options` leave open from `lens`. Throws for a value that no microscope has.
void take_lens(const LensSettings& lens, FilterOptions& options);

/// Reads SerialEM's key Voltage.
LensSettings lens_in_mdoc(const Path& path, std::string_view text);

/// Reads the comments at the top of CTFFIND's file.
LensSettings lens_in_comments(const Path& path, std::string_view text);

/// Reads the settings from `tilts`, from another of the `tables` of its STAR file, or else from the
/// file of the same RELION job that lists this tilt series.
LensSettings lens_in_star(const Path& path, const Table& tilts, const std::vector<Table>& tables);

}  // namespace voxmill::matching
