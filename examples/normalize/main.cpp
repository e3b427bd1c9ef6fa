// Writes a volume as an isotropic 8-bit pyramid, and prints the median of its first plane.

#include <voxmill/voxmill.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: normalize_example IN OUT.zarr\n";
    return 2;
  }
  try {
    const voxmill::Volume volume = voxmill::open(argv[1])
                                       .normalize({.quantiles = {{0.001, 0.999}}, .gamma = 0.7})
                                       .resample()
                                       .astype(voxmill::DType::uint8);
    volume.write(argv[2], {.levels = 2}, {.memory = voxmill::parse_bytes("256M")});

    const voxmill::Volume plane = volume.crop({{'z', {0, 1}}});
    std::int64_t count = 1;
    for (const std::int64_t length : plane.shape()) count *= length;
    std::vector<std::uint8_t> voxels(count);
    const voxmill::ArrayView array{voxels.data(), plane.dtype(), plane.shape()};
    plane.read(array);
    std::cout << voxmill::asvolume(array).statistics({.quantiles = {0.5}}).quantiles.at(0.5)
              << '\n';
  } catch (const voxmill::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return 0;
}
