#pragma once

#include <map>

#include "columns/column.h"
#include "engine/context.h"
#include "volume/chain.h"

namespace voxmill::tracks {

/// Reads one whole frame, as int64 along z, y and x.
Column read_labels(const Chain& image, Index frame, Context& context, std::string_view name);

/// Returns for each label but 0 the sums of its voxels' z, y and x, and their count.
std::map<Index, std::array<double, 4>> sum_positions(const Column& labels);

}  // namespace voxmill::tracks
