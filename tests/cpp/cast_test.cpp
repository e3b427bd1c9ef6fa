#include "support.h"

namespace voxmill::test {
namespace {

TEST(Cast, RoundsToEvenSaturatesAndTurnsNanToZero) {
  EXPECT_EQ(cast_voxel<std::uint8_t>(0.5F), 0);
  EXPECT_EQ(cast_voxel<std::uint8_t>(1.5F), 2);
  EXPECT_EQ(cast_voxel<std::uint8_t>(254.6), 255);
  EXPECT_EQ(cast_voxel<std::uint8_t>(-3), 0);
  EXPECT_EQ(cast_voxel<std::int8_t>(std::uint64_t{1} << 63U), 127);
  EXPECT_EQ(cast_voxel<std::int32_t>(3e9F), 2147483647);
  EXPECT_EQ(cast_voxel<std::uint64_t>(1e30), ~std::uint64_t{0});
  EXPECT_EQ(cast_voxel<std::int16_t>(std::nanf("")), 0);
}

TEST(Cast, HalvesRoundOnce) {
  EXPECT_EQ(to_half(65519.0F).bits, 0x7BFF);
  EXPECT_EQ(to_half(65520.0F).bits, 0x7C00);
  EXPECT_EQ(to_half(0x1p-25F).bits, 0);
  // Through a float this would be a tie, and go down.
  EXPECT_EQ(to_half(1 + 0x1p-11 + 0x1p-40).bits, 0x3C01);
}

}  // namespace
}  // namespace voxmill::test
