#include "tasks/match/rotations/quaternion.h"

#include <algorithm>

#include "base/error.h"

namespace voxmill::matching {
namespace {

Quaternions generated_by(const Quaternions& generators) {
  Quaternions group(1);
  for (std::size_t i = 0; i < group.size(); ++i) {
    for (const Quaternion& generator : generators) {
      const Quaternion next = (group[i] * generator).normalized();
      if (std::ranges::none_of(group, [&](const Quaternion& known) { return known.same(next); }))
        group.push_back(next);
    }
  }
  return group;
}

}  // namespace

Quaternions point_group(std::string_view name) {
  const std::string text = to_lower(trim(name));
  const auto fold = [](std::int64_t n, double x, double y, double z) {
    return Quaternion::about(x, y, z, 360 * degree / static_cast<double>(n));
  };
  constexpr double phi = std::numbers::phi;
  if (text == "t") return generated_by({fold(3, 0, 0, 1), fold(2, 0, std::numbers::sqrt2, 1)});
  if (text == "o") return generated_by({fold(4, 0, 0, 1), fold(3, 1, 1, 1)});
  if (text == "i" || text == "i2")
    return generated_by({fold(2, 0, 0, 1), fold(5, 1, 0, phi), fold(3, 0, 1, phi * phi)});
  const std::int64_t n = text.empty() ? 0 : to_integer(text.substr(1)).value_or(0);
  if (n >= 1 && n <= 360 && text[0] == 'c') return generated_by({fold(n, 0, 0, 1)});
  if (n >= 1 && n <= 360 && text[0] == 'd')
    return generated_by({fold(n, 0, 0, 1), fold(2, 1, 0, 0)});
  fail(ErrorKind::invalid_argument,
       "'{}' is not a point group. Choose Cn or Dn, such as C8, or T, O or I.", name);
}

void check_rotations(const std::vector<Rotation>& rotations, bool planar) {
  constexpr double tolerance = 1e-3;
  for (std::size_t n = 0; n < rotations.size(); ++n) {
    const Rotation& r = rotations[n];
    const auto refuse = [&](std::string_view why) {
      fail(ErrorKind::mismatch, "{} is not a rotation{}.",
           rotations.size() > 1 ? fmt::format("matrix {}", n) : "the matrix", why);
    };
    for (int i = 0; i < 9; i += 3) {
      for (int j = 0; j < 9; j += 3) {
        const double dot = r[i] * r[j] + r[i + 1] * r[j + 1] + r[i + 2] * r[j + 2];
        if (!(std::abs(dot - (i == j ? 1 : 0)) < tolerance))
          refuse(": its rows are not unit vectors at right angles");
      }
    }
    const double determinant = r[0] * (r[4] * r[8] - r[5] * r[7]) -
                               r[1] * (r[3] * r[8] - r[5] * r[6]) +
                               r[2] * (r[3] * r[7] - r[4] * r[6]);
    if (determinant < 0) refuse(": it mirrors");
    if (planar && (r[8] < 0 || std::hypot(r[2], r[5]) > tolerance))
      refuse(" about z, as a plane needs. Take them from a set of rotations in two dimensions");
  }
}

Quaternion Quaternion::of(const Rotation& r) {
  // Each is the quaternion times four of one of its components.
  const std::array<Quaternion, 4> multiples{{
      {1 + r[0] + r[4] + r[8], r[7] - r[5], r[2] - r[6], r[3] - r[1]},
      {r[7] - r[5], 1 + r[0] - r[4] - r[8], r[1] + r[3], r[2] + r[6]},
      {r[2] - r[6], r[1] + r[3], 1 - r[0] + r[4] - r[8], r[5] + r[7]},
      {r[3] - r[1], r[2] + r[6], r[5] + r[7], 1 - r[0] - r[4] + r[8]},
  }};
  return std::ranges::max(multiples, {}, [](const Quaternion& q) { return q.dot(q); }).normalized();
}

Quaternions quaternions_of(const std::vector<Rotation>& rotations) {
  Quaternions turns(rotations.size());
  std::ranges::transform(rotations, turns.begin(), &Quaternion::of);
  return turns;
}

std::array<double, 3> relion_angles(const Rotation& r) {
  const double sine = std::hypot(r[6], r[7]);
  // At the poles only the sum or the difference of rot and psi matters, and rot is taken as 0.
  if (sine < 1e-6) return {0, r[8] > 0 ? 0.0 : 180.0, std::atan2(r[1], r[4]) / degree + 0.0};
  return {std::atan2(r[7], r[6]) / degree, std::atan2(sine, r[8]) / degree,
          std::atan2(r[5], -r[2]) / degree};
}

}  // namespace voxmill::matching
