// Every instruction set has its own vector width, and so its own transposition and padding. That
// the scores of the best one are right is tested from Python.

#include "support.h"
#include "voxmill/voxmill.h"

namespace voxmill::test {
namespace {

Volume noise_volume(std::vector<std::int64_t> shape, unsigned seed, DType dtype = DType::uint8) {
  const auto voxels =
      std::make_shared<Voxels>(Voxels::noise(dtype, {1, 1, shape[0], shape[1], shape[2]}, seed));
  return asvolume({voxels->view().data, dtype, std::move(shape)}, {}, voxels);
}

TEST(Match, EveryTargetAndPrecisionAgree) {
  const Volume tomogram = noise_volume({13, 37, 50}, 1);
  const Volume particle = noise_volume({6, 7, 8}, 2);
  const auto scores = [&](const MatchOptions& options) {
    std::vector<float> values(std::size_t{13} * 37 * 50);
    match(tomogram, particle, options)
        .scores()
        .read({values.data(), DType::float32, tomogram.shape()});
    return values;
  };
  const MatchOptions spherical{.angular_step = 90};
  const MatchOptions moving{.mask = noise_volume({6, 7, 8}, 3), .angular_step = 90};
  const MatchOptions both{.target_mask = noise_volume({13, 37, 50}, 4, DType::boolean),
                          .score = "mcc",
                          .angular_step = 90};
  for (MatchOptions options : {spherical, moving, both}) {
    options.float64 = true;
    const std::vector<float> expected = scores(options);
    EXPECT_GT(std::ranges::max(expected), 0.2);
    on_every_target([&] {
      for (const bool float64 : {false, true}) {
        options.float64 = float64;
        const std::vector<float> found = scores(options);
        Index wrong = 0;
        for (std::size_t i = 0; i < found.size(); ++i)
          wrong += std::abs(found[i] - expected[i]) < 1e-5F ? 0 : 1;
        EXPECT_EQ(wrong, 0);
      }
    });
  }
}

}  // namespace
}  // namespace voxmill::test
