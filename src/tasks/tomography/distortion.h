#pragma once

#include "tasks/tomography/steps.h"

namespace voxmill::tomography {

/// Reads a range of the radios, and fills in `division.shifts` for them. A radio's pixel at (y, x)
/// shows what the flat has at (y, x) plus the shift there.
void measure_shifts(const Chain& radios, Range frames, Division& division, std::string_view name,
                    const RunOptions& run);

}  // namespace voxmill::tomography
