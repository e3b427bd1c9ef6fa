#pragma once

#include "output/convert.h"
#include "tasks/tomography/parameters.h"

namespace voxmill::tomography {

struct WrittenScan {
  Report report;
  std::string parts;  ///< The lines of `Scan::describe`.
};

/// Corrects the scan `conversion.input`, applies the conversion's steps, and writes its output. All
/// that can be refused without reading a frame is refused before the flats are read.
WrittenScan write_corrected(ScanRequest request, Conversion conversion, const RunOptions& run);

/// Says how many of the corrected pixels were not finite, hot or not positive, if any were.
std::optional<Remark> count_bad_pixels(const Report& report);

}  // namespace voxmill::tomography
