// What no voxel of a back-projection may depend on, and only C++ can vary.

#include "base/error.h"
#include "support.h"
#include "tasks/tomography/slices/back_projector.h"

namespace voxmill::test {
namespace {

class BackProjection : public testing::Test {
 protected:
  BackProjection() {
    for (int i = 0; i < 50; ++i) geometry.angles.push_back(7.2 * i + (i % 3 == 0 ? 1 : 0));
    std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed): tests are seeded
    for_each_position(sinograms.view().box, [&](const Shape& position) {
      sinograms.at<float>(position) = static_cast<float>(random() % 1000) / 1000;
    });
  }

  Voxels slices(const Box& box, int threads = 1, Index memory = gibibyte) {
    Voxels result(DType::float32, box.shape());
    tomography::BackProjector(geometry, threads, memory)
        .run(sinograms.view(), result.view().moved_to(box.begin));
    return result;
  }

  tomography::SliceGeometry geometry{.columns = 45, .centre = 10, .half_acquisition = true};
  Voxels sinograms{DType::float32, {1, 1, 10, 50, 45}};
  Box whole = Box::of({1, 1, 10, 69, 69});
};

TEST_F(BackProjection, GivesTheSameBitsOnEveryInstructionSet) {
  const Voxels expected = slices(whole);
  on_every_target([&] { EXPECT_TRUE(slices(whole, 3) == expected); });
}

TEST_F(BackProjection, GivesTheSameBitsWithAnyNumberOfSlicesTogether) {
  const Voxels expected = slices(whole);
  Index before = 0;
  for (Index together = 1; together <= tomography::slices_together; ++together) {
    const Index memory = tomography::back_projection_bytes(geometry, 1, together);
    if (std::exchange(before, memory) == memory) break;  // The vectors have no more lanes.
    EXPECT_EQ(tomography::BackProjector(geometry, 1, memory).together(), together);
    EXPECT_TRUE(slices(whole, 1, memory) == expected);
  }
  EXPECT_THROW(slices(whole, 1, tomography::back_projection_bytes(geometry, 1, 1) - 1), Error);
}

TEST_F(BackProjection, GivesAnyBoxAsItIsInTheWhole) {
  Voxels all = slices(whole);
  for (const Box& box :
       {Box{{0, 0, 3, 5, 7}, {1, 1, 10, 40, 60}}, Box{{0, 0, 9, 68, 68}, {1, 1, 10, 69, 69}},
        Box{{0, 0, 0, 2, 0}, {1, 1, 2, 3, 69}}}) {
    Voxels expected(DType::float32, box.shape());
    copy(all.view().sub(box), expected.view());
    EXPECT_TRUE(slices(box, 2) == expected);
  }
}

}  // namespace
}  // namespace voxmill::test
