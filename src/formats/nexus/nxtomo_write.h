#pragma once

#include "formats/format.h"

namespace voxmill {

/// Whether a file is NXtomo that voxmill wrote. A beamline's scan has the same ending, and is never
/// replaced.
bool is_our_nxtomo(const Path& file);

/// Whether our NXtomo records that the logarithm of its projections was taken.
bool is_nxtomo_of_line_integrals(const Path& file);

std::optional<DType> nxtomo_dtype_for(DType dtype);

/// Writes projections with their angles, and with the energy, distance and pixel size where they
/// are known. Throws for a volume that is not projections alone.
SinkPtr make_nxtomo_sink(const SinkRequest& request, std::vector<Remark>& notes);

}  // namespace voxmill
