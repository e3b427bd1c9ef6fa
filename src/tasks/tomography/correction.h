#pragma once

#include "tasks/tomography/references.h"

namespace voxmill::tomography {

/// Decides how the ring current counts. Throws for a current or an exposure time that is needed and
/// is not positive. Adds to `notes` a warning for each that cannot be used.
CurrentRule check_moments(const std::vector<Moment>& frames, const std::vector<Moment>& flats,
                          const Settings& settings, std::vector<Remark>& notes);

/// All that `correct` needs to know of a scan.
struct Correction {
  std::shared_ptr<const References> references;
  Settings settings;
  CurrentRule current = CurrentRule::off;
  std::vector<Moment> frames;
  /// The frames that will be read; distortion is measured on no others, unless the mean needs them.
  Range wanted;
  std::string name;        ///< The name of the file, for messages.
  std::optional<Box> air;  ///< The region of air, in the frames as they are given.
  /// The beam's energy in keV, and the distance to the detector in millimeters.
  std::optional<double> energy;
  std::optional<double> distance;
};

/// Returns the radios with the steps that correct them. Distortion, air and the double flat-field
/// each read the radios once here, unless the references were not read.
Chain correct(const Chain& radios, const Correction& correction, const RunOptions& run);

}  // namespace voxmill::tomography
