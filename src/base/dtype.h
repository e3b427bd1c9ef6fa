#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/half.h"
#include "voxmill/dtype.h"

namespace voxmill {

static_assert(std::endian::native == std::endian::little);

__extension__ using Int128 = __int128;

/// A boolean voxel. Unlike `bool` it may hold any byte that a file has; all but 0 are true.
enum class Bool : std::uint8_t {};

/// The bytes of one voxel of any type.
using Voxel = std::array<std::byte, 16>;

/// NumPy's kind: 'b', 'u', 'i', 'f' or 'c'.
char dtype_kind(DType dtype);
std::optional<DType> find_dtype(char kind, std::int64_t size);
std::optional<DType> find_dtype(std::string_view name);

inline bool is_integer(DType dtype) {
  return dtype_kind(dtype) == 'u' || dtype_kind(dtype) == 'i';
}

inline bool is_complex(DType dtype) {
  return dtype_kind(dtype) == 'c';
}

/// The size of the words whose bytes a change of byte order reverses.
inline std::int64_t word_size(DType dtype) {
  return item_size(dtype) / (is_complex(dtype) ? 2 : 1);
}

/// Throws unless values of this type have an order and can be cast: complex ones cannot.
void require_real(DType dtype);

/// Calls `action` with a zero of the C++ type that holds `dtype`, which must not be complex.
template <class Action>
auto visit_real(DType dtype, const Action& action) {
  require_real(dtype);
  // clang-format off
  switch (dtype) {  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type
    case DType::boolean: return action(Bool{});
    case DType::uint8: return action(std::uint8_t{});
    case DType::int8: return action(std::int8_t{});
    case DType::uint16: return action(std::uint16_t{});
    case DType::int16: return action(std::int16_t{});
    case DType::uint32: return action(std::uint32_t{});
    case DType::int32: return action(std::int32_t{});
    case DType::uint64: return action(std::uint64_t{});
    case DType::int64: return action(std::int64_t{});
    case DType::float16: return action(Half{});
    case DType::float32: return action(float{});
    default: return action(double{});
  }  // NOLINTEND(bugprone-branch-clone)
  // clang-format on
}

/// A voxel as a type that C++ can compute with.
template <class T>
auto number(T value) {
  if constexpr (std::is_same_v<T, Half>) {
    return to_float(value);
  } else if constexpr (std::is_same_v<T, Bool>) {
    return static_cast<std::uint8_t>(value != Bool{});
  } else {
    return value;
  }
}

/// Every cast follows this one. To integers it rounds to nearest even and saturates, and NaN
/// becomes 0.
template <class To, class From>
To cast_voxel(From voxel) {
  const auto value = number(voxel);
  using Value = std::remove_const_t<decltype(value)>;
  if constexpr (std::is_same_v<To, Bool>) {
    return static_cast<Bool>(value < 0 || value > 0);
  } else if constexpr (std::is_same_v<To, Half>) {
    return to_half(static_cast<std::conditional_t<sizeof(Value) == 8, double, float>>(value));
  } else if constexpr (std::is_floating_point_v<To>) {
    return static_cast<To>(value);
  } else {
    constexpr To low = std::numeric_limits<To>::min();
    constexpr To high = std::numeric_limits<To>::max();
    if constexpr (std::is_floating_point_v<Value>) {
      const Value rounded = std::nearbyint(value);
      if (rounded >= static_cast<Value>(high)) return high;
      if (rounded > static_cast<Value>(low)) return static_cast<To>(rounded);
      return std::isnan(value) ? To{0} : low;
    } else {
      if (std::cmp_greater(value, high)) return high;
      return std::cmp_less(value, low) ? low : static_cast<To>(value);
    }
  }
}

/// The least and the greatest value of an integer or boolean type.
std::pair<double, double> integer_range(DType dtype);

}  // namespace voxmill
