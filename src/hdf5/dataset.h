#pragma once

#include "hdf5/object.h"
#include "volume/source.h"

namespace voxmill::hdf5 {

/// What happens to voxels that were never written.
enum class Unwritten : std::uint8_t {
  fill,    ///< They read as the fill value, as in HDF5.
  refuse,  ///< They are an error, as they are a detector's frames.
};

/// A dataset, ready to be read. It holds no file open. Its dimensions are the last of the five.
struct Dataset {
  SourcePtr source;
  int dimensions = 0;
  std::string details;  ///< The chunks and filters, as users see them.
  std::vector<Path> files;
  int nesting = 0;  ///< How many virtual datasets lie between it and its voxels, itself included.
};

Dataset open_dataset(const Object& object, Unwritten unwritten);

/// This limit holds for a list such as the angles, and so also for a scan's frames.
inline constexpr Index most_numbers = Index{1} << 22;

/// Reads all values of a small dataset, in C order. Those that were never written are NaN.
std::vector<double> read_numbers(const Object& object);

// open_dataset calls one of these two.
Dataset open_stored(const Object& object, const Storage& storage, Unwritten unwritten);
Dataset open_virtual(const Object& object, const Storage& storage, Unwritten unwritten);

/// Makes the lengths the last of a shape's five, and the others 1.
Shape to_shape(const std::vector<Index>& lengths);

}  // namespace voxmill::hdf5
