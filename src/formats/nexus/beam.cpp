#include "formats/nexus/beam.h"

#include <cmath>

#include "base/error.h"
#include "formats/nexus/nexus.h"
#include "hdf5/dataset.h"
#include "volume/units.h"

namespace voxmill {
namespace {

using BeamConversion = std::optional<double> (*)(double value, const std::string& unit);

std::optional<double> in_kiloelectronvolts(double value, const std::string& unit) {
  // No beam for imaging has less than half a keV or more than 500, so the size tells the unit.
  if (unit.empty()) return value < 500 ? value : value / 1000;
  std::string word = to_lower(unit);
  std::erase_if(word, [](char letter) { return letter == '_' || letter == ' ' || letter == '-'; });
  if (word == "kev" || word.starts_with("kiloelectronvolt")) return value;
  if (word == "ev" || word.starts_with("electronvolt")) return value / 1000;
  if (word == "j" || word.starts_with("joule")) return value / 1.602176634e-16;
  return unit == "MeV" ? std::optional(value * 1000) : std::nullopt;
}

/// Writers disagree on whether a distance without a unit is in meters or in millimeters.
std::optional<double> in_millimeters(double value, const std::string& unit) {
  const std::optional<double> ratio = length_ratio(length_unit(unit).value_or(""), "millimeter");
  return ratio ? std::optional(value * *ratio) : std::nullopt;
}

/// A field may repeat its value for each frame. Some writers give a distance a sign, and some write
/// 0 for a value that they do not know.
std::optional<double> steady_value(const Member& member, BeamConversion convert) {
  if (!member.object || !member.object->numeric_shape()) return std::nullopt;
  try {
    std::vector<double> values = hdf5::read_numbers(*member.object);
    std::erase_if(values, [](double value) { return !std::isfinite(value) || value == 0; });
    if (values.empty()) return std::nullopt;
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, middle);
    return convert(std::abs(*middle), std::string(trim(units_of(*member.object))));
  } catch (const Error& error) {
    if (!is_fault_of_input(error)) throw;
    return std::nullopt;
  }
}

std::optional<double> first_beam_value(const std::vector<Member>& members,
                                       const std::vector<std::string>& paths,
                                       BeamConversion convert) {
  for (const std::string& path : paths) {
    const auto member = std::ranges::find(members, path, &Member::path);
    if (member == members.end()) continue;
    if (const auto value = steady_value(*member, convert); value && std::isfinite(*value))
      return value;
  }
  return std::nullopt;
}

}  // namespace

void read_beam(const std::vector<Member>& members, const std::string& entry,
               const std::string& detector, ScanRecord& record) {
  const std::string instrument = entry + "/measurement/instrument";
  std::vector energies{entry + "/instrument/beam/incident_energy", entry + "/beam/incident_energy",
                       entry + "/instrument/monochromator/energy",
                       instrument + "/monochromator/energy"};
  // The energy of a source is that of its electrons, so only these classes count.
  for (const auto& [holder, field] :
       {std::pair("NXbeam", "/incident_energy"), std::pair("NXmonochromator", "/energy")}) {
    for (const Member& member : members) {
      if (member.nexus_class == holder && is_below(member.path, entry) && energies.size() < 32)
        energies.push_back(member.path + field);
    }
  }
  record.energy = first_beam_value(members, energies, in_kiloelectronvolts);
  // In a cone beam the propagation distance is the shorter one, and goes with the sample's pixels.
  record.distance = first_beam_value(
      members,
      {entry + "/sample/propagation_distance", detector + "/distance",
       entry + "/instrument/detector/distance", instrument + "/sample/detector_distance",
       instrument + "/sample_motor_stack/detector_distance", instrument + "/detector/distance",
       instrument + "/detector_motor_stack/setup/z",
       instrument + "/camera_motor_stack/setup/camera_distance"},
      in_millimeters);
}

}  // namespace voxmill
