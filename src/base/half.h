#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace voxmill {

/// IEEE binary16. The conversions round to nearest even, and have no branches, so they vectorise.
struct Half {
  std::uint16_t bits = 0;
};

inline float to_float(Half value) {
  const std::uint32_t sign = (value.bits & 0x8000U) << 16U;
  const std::uint32_t rest = value.bits & 0x7FFFU;
  const std::uint32_t normal = (rest << 13U) + (112U << 23U);
  const std::uint32_t special = (rest << 13U) | 0x7F800000U;
  const auto tiny = std::bit_cast<std::uint32_t>(static_cast<float>(rest) * 0x1p-24F);
  const std::uint32_t large = rest >= 0x7C00U ? special : normal;
  return std::bit_cast<float>(sign | (rest < 0x400U ? tiny : large));
}

inline Half to_half(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t rest = bits & 0x7FFFFFFFU;
  const std::uint32_t normal = (rest - (112U << 23U) + 0xFFFU + ((rest >> 13U) & 1U)) >> 13U;
  // The floats next to 0.5 are 2^-24 apart, as subnormal halves are: the addition rounds for us.
  const std::uint32_t tiny =
      std::bit_cast<std::uint32_t>(std::bit_cast<float>(rest) + 0.5F) - 0x3F000000U;
  const std::uint32_t special = rest > 0x7F800000U ? 0x7E00U : 0x7C00U;
  const std::uint32_t large = rest >= (143U << 23U) ? special : normal;
  return {static_cast<std::uint16_t>(((bits >> 16U) & 0x8000U) |
                                     (rest < (113U << 23U) ? tiny : large))};
}

inline Half to_half(double value) {
  // Rounding twice can miss the nearest half, unless the first rounding is to an odd last bit.
  const auto nearest = static_cast<float>(value);
  auto bits = std::bit_cast<std::uint32_t>(nearest);
  if (std::abs(nearest) > std::abs(value)) --bits;
  if (nearest != value) bits |= 1U;
  return to_half(std::bit_cast<float>(bits));
}

}  // namespace voxmill
