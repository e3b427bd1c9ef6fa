#pragma once

#include "engine/context.h"
#include "pyramid/reduction.h"
#include "tasks/validate/findings.h"

namespace voxmill::validation {

/// Compares `coarser`, which is level number `level`, with the level before it. With a `method` it
/// must be exactly what that method gives; without one, the method is guessed.
/// Returns whether every voxel of `finer` was read, so that it need not be decoded again.
bool check_level_voxels(const Chain& finer, const Chain& coarser, std::size_t level,
                        const std::optional<Method>& method, const Findings& findings,
                        Context& context);

}  // namespace voxmill::validation
