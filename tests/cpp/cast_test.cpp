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

template <class From, class To>
Index count_wrong(const View& from, const View& to) {
  Index wrong = 0;
  for (Index i = 0; i < from.box.size(); ++i) {
    const To expected = cast_voxel<To>(reinterpret_cast<const From*>(from.data)[i]);
    if (!same(reinterpret_cast<const To*>(to.data)[i], expected)) ++wrong;
  }
  return wrong;
}

TEST(Cast, EveryTargetFollowsTheScalarRule) {
  const Shape shape{1, 1, 1, 1, 3001};
  on_every_target([&] {
    for (const DType from : real_dtypes) {
      Voxels in = Voxels::noise(from, shape, 1);
      for (Index i = 0; i < 1200 && from == DType::float32; ++i) {
        in.at<float>({0, 0, 0, 0, i}) = static_cast<float>(i - 600) / 2;
      }
      for (const DType to : real_dtypes) {
        Voxels out(to, shape);
        cpu_device().convert(in.view(), out.view());
        const auto check = visit_real(from, [to]<class From>(From) {
          return visit_real(to, []<class To>(To) { return &count_wrong<From, To>; });
        });
        EXPECT_EQ(check(in.view(), out.view()), 0) << dtype_name(from) << " to " << dtype_name(to);
      }
    }
  });
}

}  // namespace
}  // namespace voxmill::test
