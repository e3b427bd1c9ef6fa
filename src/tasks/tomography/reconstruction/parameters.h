#pragma once

#include "tasks/tomography/parameters.h"

namespace voxmill {

/// All that decides the slices of a scan, but its path. In a recipe nothing is left to be found.
struct ReconstructionRequest {
  ScanRequest scan;
  ReconstructOptions options;        ///< Those of phase retrieval are in `scan`, and unused here.
  std::optional<double> confidence;  ///< It is set if the centre was found, and not given.
  std::string value_unit;            ///< It records the unit of the voxels: 1/cm or 1/pixel.
};

Parameters parameters_of(ReconstructOptions& options);
Parameters parameters_of(ReconstructionRequest& request);

}  // namespace voxmill
