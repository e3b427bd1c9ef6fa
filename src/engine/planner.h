#pragma once

#include "engine/context.h"
#include "engine/plan.h"

namespace voxmill {

/// The fastest plan that fits the context's memory. If none does, throws and names the least
/// budget that works. The volume must not be empty.
Plan make_plan(const Pass& pass, const Context& context);

/// The least memory that any plan of the pass takes, beside the context's baseline.
Index least_memory(const Pass& pass, const Context& context);

/// Throws the error "too_little_memory", whose option is the least budget that works:
///
///   a memory budget of 8 MiB is too small for PURPOSE. The least that works is 24M. ADVICE
///
/// `least` is in bytes, and includes the context's baseline. `advice` is whole sentences.
[[noreturn]] void refuse_budget(const Context& context, Index least, std::string_view purpose = {},
                                std::string_view advice = {});

/// A workspace up to this size is kept from call to call, since the system is slow to hand out a
/// new one.
Index kept_workspace_bytes(int threads, Index budget);

}  // namespace voxmill
