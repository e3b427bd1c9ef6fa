#pragma once

#include "engine/context.h"
#include "volume/chain.h"

// A task that needs some voxels in memory reads them as a window: one pass, planned like any other.

namespace voxmill {

/// Fills `out` with the voxels of `volume` in `out.box`, within the context's budget and on its
/// threads. The two must have the same dtype. `name` is the file that a refusal speaks of, and
/// `task` is what the progress display shows.
void read_window(const Chain& volume, const View& out, Context& context, std::string_view name,
                 std::string_view task = "reading");

/// A budget within which `read_window` can read any box of `volume`, beside the window itself.
Index window_budget(const Chain& volume, const Context& context);

/// A context for the reads that are part of a longer task. It reports neither progress nor remarks,
/// has `memory` for itself, and computes on the CPU unless the voxels are on a device.
///
/// By default it has as many threads as `context`. With one, its passes stay on the calling thread,
/// so each thread of a task can make such a context and read with it.
Context quiet_context(const Context& context, Index memory, int threads = 0);

}  // namespace voxmill
