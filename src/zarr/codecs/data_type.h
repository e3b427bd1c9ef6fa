#pragma once

#include "base/dtype.h"
#include "base/json/json.h"

namespace voxmill::zarr {

struct StoredType {
  DType dtype = DType::uint8;
  bool big_endian = false;
};

/// Takes both versions' spellings: "uint16" and ">u2".
StoredType parse_data_type(const Json& name);
/// Version 2's spelling, little-endian.
std::string type_string(DType dtype);

/// A null gives zeros.
Voxel parse_fill_value(const Json& value, DType dtype);
/// Throws if the type cannot hold the value.
Json make_fill_value(double value, DType dtype);

}  // namespace voxmill::zarr
