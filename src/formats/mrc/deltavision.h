#pragma once

#include "formats/mrc/header.h"
#include "formats/stored_image.h"

namespace voxmill {

/// DeltaVision's variant of MRC: its sections run over wavelengths, times and z, and its lengths
/// are in micrometers.
struct DeltaVision {
  DType dtype = DType::uint8;
  Shape shape = ones;
  std::vector<Dimension> dimensions;
  std::vector<Channel> channels;
  std::optional<Remark> doubt;  ///< See StoredImage.
};

/// Returns nothing for any other MRC file. `bytes` are the header as it is stored.
std::optional<DeltaVision> read_deltavision(const MrcHeader& header, std::string_view bytes,
                                            bool big_endian);

}  // namespace voxmill
