#include "formats/ome_zarr/projections.h"

namespace voxmill {

std::optional<std::vector<double>> read_angles(const Json& attributes) {
  const Json& stored = attributes["projections"];
  if (!stored["voxmill_projections"].is_integer()) return std::nullopt;
  std::vector<double> angles;
  for (const Json& angle : stored["angles"].items()) {
    angles.push_back(angle.is_number() ? angle.real("") : std::numeric_limits<double>::quiet_NaN());
  }
  return angles;
}

void write_angles(Json& attributes, const Info& info) {
  if (!info.projections) return;
  Json angles;
  for (const double angle : info.angles())
    angles.push_back(std::isfinite(angle) ? Json(angle) : Json());
  attributes.member("projections") =
      Json::Object{{"voxmill_projections", 1}, {"unit", "degree"}, {"angles", angles}};
}

}  // namespace voxmill
