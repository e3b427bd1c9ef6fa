#pragma once

#include "volume/source.h"
#include "voxmill/voxmill.h"

namespace voxmill {

/// Checks what a lazy array states, and makes a source whose last axes are the array's.
SourcePtr make_lazy_source(LazyArray array);

}  // namespace voxmill
