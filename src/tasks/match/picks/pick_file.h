#pragma once

#include "base/json/json.h"
#include "tasks/match/rotations/quaternion.h"
#include "text/star.h"
#include "voxmill/match.h"

namespace voxmill::matching {

enum class PickKind : std::uint8_t { star, dynamo, columns, copick, ndjson };

/// The picks of one tomogram, with all else that their file says of them.
struct PickFile {
  PickKind kind = PickKind::star;
  std::vector<Pick> picks;
  Table table;                ///< It has a row for each pick, unless the file is JSON.
  std::vector<Table> blocks;  ///< The other tables of a STAR file.
  Quaternions frames;         ///< RELION's subtomogram angles, if the file has them.
  Json document;              ///< copick's object, without its points.
  Json::Array points;         ///< The object of each pick, if the file is JSON.
};

/// The angles of a pick that has none.
inline constexpr double no_angle = std::numeric_limits<double>::quiet_NaN();

inline bool has_angles(const Pick& pick) {
  return std::isfinite(pick.rot + pick.tilt + pick.psi);
}

}  // namespace voxmill::matching
