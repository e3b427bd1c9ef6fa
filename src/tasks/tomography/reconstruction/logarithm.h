#pragma once

#include <filesystem>

#include "volume/chain.h"

// Projections that come without flats may be transmissions, line integrals or plain counts.

namespace voxmill::tomography {

/// Whether the metadata of the input says that voxmill has taken the logarithm of its voxels.
bool records_logarithm(const std::filesystem::path& path);

/// Reads one of the float32 projections, and throws `not_transmissions` if it looks like line
/// integrals.
void require_transmissions(const Chain& projections, std::string_view name, const RunOptions& run);

}  // namespace voxmill::tomography
