#pragma once

#include "engine/context.h"

namespace voxmill {

/// Calls `work(i, thread)` for each i below `count`, on at most `threads` threads. Between its own
/// calls the calling thread, number 0, calls `report(done)`. The first exception stops all and is
/// thrown here.
void for_each_in_parallel(Index count, int threads, const std::function<void(Index, int)>& work,
                          const std::function<void(Index)>& report = {});

}  // namespace voxmill
