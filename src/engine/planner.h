#pragma once

#include "engine/context.h"
#include "engine/plan.h"

namespace voxmill {

/// The fastest plan that fits the context's memory. If none does, throws and names the least
/// budget that works. The volume must not be empty.
Plan make_plan(const Pass& pass, const Context& context);

/// A workspace up to this size is kept from call to call, since the system is slow to hand out a
/// new one.
Index kept_workspace_bytes(int threads, Index budget);

}  // namespace voxmill
