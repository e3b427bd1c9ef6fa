#pragma once

#include "engine/context.h"

namespace voxmill {

/// Calls `work(i, context)` for each of many volumes, whose bytes are `sizes`. Small ones run side
/// by side, each on one thread and in a share of the memory; the others in turn, with all of both.
/// So `work` must be thread-safe, and is called again if it finds a share too small.
///
/// Progress is that of the whole, a remark is made once, and the report has the sums and the first
/// volume's plan.
Report run_batch(const std::vector<Index>& sizes, std::string_view task, Context& context,
                 const std::function<Report(Index, Context&)>& work);

}  // namespace voxmill
