#pragma once

#include "volume/chain.h"

namespace voxmill::tomography {

struct PhaseSettings {
  double delta_over_beta = 0;
  std::optional<double> energy;    ///< In keV.
  std::optional<double> distance;  ///< From the sample to the detector, in millimeters.
};

/// Applies Paganin's filter, 1 / (1 + pi lambda z (delta / beta) f^2), to each float32 frame of
/// transmissions, whose edges are repeated outwards. Frames are filtered whole, whichever part of
/// them is read. Throws if the energy, the distance or the size of a pixel is not known.
Chain retrieve_phase(const Chain& transmissions, const PhaseSettings& settings);

}  // namespace voxmill::tomography
