#pragma once

#include "engine/context.h"
#include "engine/plan.h"
#include "zarr/node.h"

namespace voxmill {

/// An OME-Zarr image, laid out but not yet written.
struct NewImage {
  Pass pass;
  zarr::Node group;     ///< To be written when the pass is complete.
  std::string summary;  ///< For people: a line for each level.
};

/// `input` is the name of the file that the volume came from, for the record.
NewImage lay_out_image(const Chain& volume, const StorePtr& store, const WriteOptions& options,
                       std::string_view name, std::string_view input, const Context& context);

}  // namespace voxmill
