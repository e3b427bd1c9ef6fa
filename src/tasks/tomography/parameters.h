#pragma once

#include "recipe/option_tables.h"
#include "voxmill/scan.h"

namespace voxmill {

/// All arguments of `open_scan` but the path.
struct ScanRequest {
  ScanOptions scan;
  FlatFieldOptions correction;
};

Parameters parameters_of(FlatFieldOptions& options);
Parameters parameters_of(ScanRequest& request);

}  // namespace voxmill
