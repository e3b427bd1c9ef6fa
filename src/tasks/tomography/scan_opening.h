#pragma once

#include "tasks/tomography/parameters.h"
#include "volume/chain.h"

namespace voxmill::tomography {

/// Does as `open_scan`, but the raw projections are read through what `wrap` makes of them.
Scan open_scan_through(const std::filesystem::path& path, const ScanRequest& request,
                       const std::function<Chain(const Chain&)>& wrap);

}  // namespace voxmill::tomography
