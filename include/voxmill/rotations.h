#pragma once

#include <array>
#include <filesystem>

#include "voxmill/volume.h"

namespace voxmill {

/// A 3 x 3 matrix, row by row. It acts on column vectors (x, y, z), as RELION's do, and is active:
/// about a centre c, a volume t becomes t(c + R^-1 (u - c)).
using Rotation = std::array<double, 9>;

struct RotationOptions {
  std::string symmetry = "C1";  ///< The template's: Cn, Dn, T, O or I, with RELION's axes.
  /// In degrees. If set, the template's z axis stays within this angle of `cone_axis`.
  std::optional<double> cone;
  std::array<double, 3> cone_axis{0, 0, 1};  ///< x, y, z.
  int dimensions = 3;                        ///< With 2, all rotations are about z.
};

/// Makes rotations such that no orientation is more than `angular_step` degrees from one of them,
/// or from one that the symmetry makes equal to it. The first is the identity, unless the cone
/// leaves that out.
VOXMILL_API std::vector<Rotation> rotation_set(double angular_step,
                                               const RotationOptions& options = {});

/// Reads N x 3 x 3 matrices from a .npy file.
VOXMILL_API std::vector<Rotation> read_rotations(const std::filesystem::path& path);

struct TransformOptions {
  Rotation rotation{1, 0, 0, 0, 1, 0, 0, 0, 1};
  std::array<double, 3> translation{};  ///< x, y, z, in voxels. It follows the rotation.
  int order = 3;                        ///< The order of the B-spline, from 0 to 5.
  std::string centre = "box";           ///< "box" is voxel floor(n / 2), "mass" the centre of mass.
  /// The mask moves with the volume, into `mask_out`. It is not prefiltered, so it stays within its
  /// range.
  std::optional<Volume> mask;
  ArrayView mask_out;
};

/// Rotates and moves a plane or a volume, in memory. Outside, it is 0. `out` has its shape, and is
/// float32 or float64.
VOXMILL_API void rigid_transform(const Volume& volume, const ArrayView& out,
                                 const TransformOptions& options, const RunOptions& run = {});

}  // namespace voxmill
