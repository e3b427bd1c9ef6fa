#pragma once

#include "command.h"
#include "ops/table.h"
#include "run_flags.h"
#include "voxmill/voxmill.h"

// The groups of flags that several commands have. Each writes to an object that outlives parsing.

namespace voxmill::cli {

inline constexpr const char* input_help =
    "The input: Zarr, OME-Zarr, .ozx, TIFF, PNG, FITS, EDF, a folder or quoted pattern of those, "
    "MRC, EM, a microscope's file such as CZI, or FILE.h5::/dataset. Zarr may also be at an "
    "http(s):// or s3:// address";

/// Adds the flags of every operation.
void add_step_flags(Command& command, StepFlags& steps);

}  // namespace voxmill::cli
