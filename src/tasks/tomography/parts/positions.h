#pragma once

#include "base/file.h"
#include "tasks/tomography/references.h"

// Doubts about where the user has put flats or darks in a scan of `frames` frames. Each is a note.

namespace voxmill::tomography {

/// If the files of one run have numbers that lie across the scan, as refHST0000 and refHST2000 do.
std::optional<std::string> doubt_one_run(const Run& run, const std::vector<Path>& files,
                                         std::string_view kind, Index frames);

/// If a run stands well outside the scan.
std::optional<std::string> doubt_position(const Run& run, std::string_view kind, Index frames);

}  // namespace voxmill::tomography
