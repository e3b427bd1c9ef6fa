#pragma once

#include "tasks/tomography/references.h"

namespace voxmill::tomography {

/// Decides whether currents count. Throws for one that is needed and is not positive, and likewise
/// for exposures. Adds to `notes` what is left out.
CurrentRule check_moments(const std::vector<Moment>& frames, const std::vector<Moment>& flats,
                          const Settings& settings, std::vector<Remark>& notes);

struct Correction {
  std::shared_ptr<const References> references;
  Settings settings;
  CurrentRule current = CurrentRule::off;
  std::vector<Moment> frames;
  /// The frames that will be read; distortion is measured on no others, unless the mean needs them.
  Range wanted;
  std::string name;  ///< Of the file, for messages.
};

/// The radios with the steps that correct them. Distortion and the double flat-field each read the
/// radios once here, unless the references are unread.
Chain correct(const Chain& radios, const Correction& correction, const RunOptions& run);

}  // namespace voxmill::tomography
