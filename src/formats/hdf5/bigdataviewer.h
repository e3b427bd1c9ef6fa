#pragma once

#include "formats/format.h"
#include "hdf5/object.h"

// BigDataViewer has its voxels in the datasets /tTIME/sSETUP/LEVEL/cells of an HDF5 file, which may
// be links into further files, and all else in an XML file.

namespace voxmill {

/// The XML file. Setups that differ only in their channel are one image.
extern const Format bigdataviewer_format;

bool is_bigdataviewer(const hdf5::Object& root);

/// Opens the HDF5 file as the XML file of the same name says. Without that, each setup is an image.
StoredImage open_bigdataviewer(const hdf5::Object& root, std::optional<Index> image, int level);

/// Opens the dataset at the end of `steps` alone, or returns nothing if they are not
/// BigDataViewer's.
std::optional<StoredImage> open_bigdataviewer_view(const hdf5::Object& root,
                                                   const std::vector<std::string_view>& steps);

}  // namespace voxmill
