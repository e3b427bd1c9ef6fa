#pragma once

#include <cstring>
#include <string_view>

#include "base/view.h"

namespace voxmill {

/// Reads a little-endian value at any alignment.
template <class T>
T load(const std::byte* from) {
  T value{};
  std::memcpy(static_cast<void*>(&value), from, sizeof(T));
  return value;
}

template <class T>
void store(std::byte* to, const T& value) {
  std::memcpy(to, &value, sizeof(T));
}

template <class T>
T load(const std::byte* from, bool big_endian) {
  auto bytes = load<std::array<std::byte, sizeof(T)>>(from);
  if (big_endian) std::reverse(bytes.begin(), bytes.end());
  return std::bit_cast<T>(bytes);
}

inline ConstBytes bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

inline std::string_view text_of(ConstBytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace voxmill
