#pragma once

#include <cmath>
#include <numbers>

#include "voxmill/rotations.h"

namespace voxmill::matching {

inline constexpr double degree = std::numbers::pi / 180;

/// A rotation as a point on the sphere in four dimensions, where q and -q are the same. The arc
/// between two points is half of the angle between their rotations.
struct Quaternion {
  double w = 1;
  double x = 0;
  double y = 0;
  double z = 0;

  static Quaternion about(double x, double y, double z, double angle) {
    const double scale = std::sin(angle / 2) / std::hypot(x, y, z);
    return {std::cos(angle / 2), x * scale, y * scale, z * scale};
  }

  static Quaternion of(const Rotation& r);
  /// This is the inverse of `relion_angles`.
  static Quaternion from_relion(double rot, double tilt, double psi) {
    return about(0, 0, 1, -psi * degree) * about(0, 1, 0, -tilt * degree) *
           about(0, 0, 1, -rot * degree);
  }

  Quaternion operator+(const Quaternion& b) const { return {w + b.w, x + b.x, y + b.y, z + b.z}; }
  Quaternion operator*(double k) const { return {w * k, x * k, y * k, z * k}; }
  /// The rotation that applies `b` first, and then this one.
  Quaternion operator*(const Quaternion& b) const {
    return {w * b.w - x * b.x - y * b.y - z * b.z, w * b.x + x * b.w + y * b.z - z * b.y,
            w * b.y - x * b.z + y * b.w + z * b.x, w * b.z + x * b.y - y * b.x + z * b.w};
  }

  double dot(const Quaternion& b) const { return w * b.w + x * b.x + y * b.y + z * b.z; }
  /// The cosine of the arc to `b`.
  double nearness(const Quaternion& b) const { return std::abs(dot(b)); }
  bool same(const Quaternion& b) const { return nearness(b) > 1 - 1e-12; }
  Quaternion normalized() const { return *this * (1 / std::sqrt(dot(*this))); }
  /// Returns whichever of q and -q is nearer to `b`.
  Quaternion facing(const Quaternion& b) const { return dot(b) < 0 ? *this * -1.0 : *this; }

  Rotation matrix() const {
    return {1 - 2 * (y * y + z * z), 2 * (x * y - w * z),     2 * (x * z + w * y),
            2 * (x * y + w * z),     1 - 2 * (x * x + z * z), 2 * (y * z - w * x),
            2 * (x * z - w * y),     2 * (y * z + w * x),     1 - 2 * (x * x + y * y)};
  }
};

using Quaternions = std::vector<Quaternion>;

Quaternions quaternions_of(const std::vector<Rotation>& rotations);

/// The rotations of a point group, the identity first. Throws for a name that is none.
Quaternions point_group(std::string_view name);

/// Throws unless each matrix is a rotation, and with `planar` one about z.
void check_rotations(const std::vector<Rotation>& rotations, bool planar);

/// RELION's rot, tilt and psi, in degrees: R = Rz(-psi) Ry(-tilt) Rz(-rot).
std::array<double, 3> relion_angles(const Rotation& r);

}  // namespace voxmill::matching
