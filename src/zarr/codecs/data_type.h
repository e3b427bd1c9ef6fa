#pragma once

#include "base/dtype.h"
#include "base/json/json.h"

namespace voxmill::zarr {

struct StoredType {
  DType dtype = DType::uint8;
  bool big_endian = false;
};

/// Parses a type in the spelling of either version of Zarr: "uint16" or ">u2".
StoredType parse_data_type(const Json& name);
/// Spells a little-endian type as version 2 does.
std::string type_string(DType dtype);

/// A fill value of null is read as zero.
Voxel parse_fill_value(const Json& value, DType dtype);
/// Throws if the type cannot hold the value.
Json make_fill_value(double value, DType dtype);

}  // namespace voxmill::zarr
