#pragma once

#include "formats/stored_image.h"
#include "hdf5/object.h"

namespace voxmill {

/// Names and scales a dataset's dimensions by its attributes. ilastik and VIGRA write `axistags`,
/// h5py writes HDF5's own labels, and Fiji `element_size_um`.
void apply_axis_attributes(std::vector<Dimension>& dimensions, const hdf5::Object& dataset);

}  // namespace voxmill
