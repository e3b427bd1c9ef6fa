#pragma once

#include "bindings.h"

namespace voxmill::python {

/// Makes the engine's form of a `voxmill._lazy.blocks.Blocks`. What Python raises in a read passes
/// through the engine as it is.
LazyArray lazy_array_of(nb::object blocks);

}  // namespace voxmill::python
