#pragma once

#include "engine/context.h"
#include "engine/plan.h"

namespace voxmill {

/// The fastest plan that fits the context's memory. If none does, throws and names the least
/// budget that works. The volume must not be empty.
Plan make_plan(const Pass& pass, const Context& context);

}  // namespace voxmill
