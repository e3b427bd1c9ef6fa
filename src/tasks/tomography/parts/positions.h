#pragma once

#include "base/file.h"
#include "tasks/tomography/references.h"

// These functions check where the user has put flats or darks in a scan of `frames` frames.

namespace voxmill::tomography {

/// Warns if the files of one run have numbers that lie across the scan, as refHST0000 and
/// refHST2000 do.
std::optional<Remark> warn_of_merged_runs(const Run& run, const std::vector<Path>& files,
                                          std::string_view kind, Index frames);

/// Warns if a run stands well outside the scan.
std::optional<Remark> warn_of_position(const Run& run, std::string_view kind, Index frames);

}  // namespace voxmill::tomography
