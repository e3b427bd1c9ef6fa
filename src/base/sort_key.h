#pragma once

#include <tuple>

#include "base/dtype.h"

namespace voxmill {

/// The unsigned integer as wide as a voxel.
template <class T>
using SortKey =
    std::tuple_element_t<std::countr_zero(sizeof(T)),
                         std::tuple<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>>;

template <class T>
inline constexpr bool is_float_voxel = std::is_floating_point_v<T> || std::is_same_v<T, Half>;

template <class T>
inline constexpr SortKey<T> top_bit = SortKey<T>{1} << (8 * sizeof(T) - 1);

/// An integer that sorts as the voxel does. -0 comes just before 0, and every NaN is the last key.
template <class T>
SortKey<T> to_key(T voxel) {
  using Key = SortKey<T>;
  const auto bits = std::bit_cast<Key>(voxel);
  if constexpr (is_float_voxel<T>) {
    if (std::isnan(number(voxel))) return std::numeric_limits<Key>::max();
    return static_cast<Key>((bits & top_bit<T>) != 0 ? ~bits : bits | top_bit<T>);
  } else if constexpr (std::is_signed_v<T>) {
    return bits ^ top_bit<T>;
  } else {
    return number(voxel);
  }
}

template <class T>
T from_key(SortKey<T> key) {
  using Key = SortKey<T>;
  if constexpr (is_float_voxel<T>) {
    return std::bit_cast<T>(static_cast<Key>((key & top_bit<T>) != 0 ? key ^ top_bit<T> : ~key));
  } else if constexpr (std::is_signed_v<T>) {
    return std::bit_cast<T>(static_cast<Key>(key ^ top_bit<T>));
  } else {
    return std::bit_cast<T>(key);
  }
}

}  // namespace voxmill
