#pragma once

#include <cstdint>
#include <string_view>

#include "voxmill/error.h"

namespace voxmill {

/// Voxel types. In memory they always have the machine's byte order.
enum class DType : std::uint8_t {
  boolean,
  uint8,
  int8,
  uint16,
  int16,
  uint32,
  int32,
  uint64,
  int64,
  float16,
  float32,
  float64,
  complex64,
  complex128,
};

/// NumPy's name for the type: "bool", "uint16", "float32".
VOXMILL_API std::string_view dtype_name(DType dtype);

/// The inverse of dtype_name; throws for any other name.
VOXMILL_API DType parse_dtype(std::string_view name);

/// Bytes per voxel.
VOXMILL_API std::int64_t item_size(DType dtype);

}  // namespace voxmill
