#pragma once

#include "engine/context.h"
#include "engine/plan.h"
#include "output/target.h"

namespace voxmill {

/// An output other than OME-Zarr, laid out but not yet written.
struct NewFile {
  std::vector<Pass> passes;
  std::string summary;  ///< The lines that the plan shows of its layout.
};

/// Plans an OME-TIFF that holds the images, or a folder with the planes of one. Each image is one
/// pass, which makes its levels too. The images must have types that OME-TIFF holds.
NewFile lay_out_tiff(const std::vector<Chain>& images, const Target& target,
                     const WriteOptions& options, const Context& context);

}  // namespace voxmill
