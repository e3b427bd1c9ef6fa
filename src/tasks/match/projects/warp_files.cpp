#include "tasks/match/projects/warp_files.h"

#include <pugixml.hpp>

#include "base/error.h"

namespace voxmill::matching {
namespace {

double warp_number(std::string_view text, std::string_view what) {
  const auto value = saved_number(trim(text));
  if (!value) fail(ErrorKind::corrupt, "it has '{}' for {}, which is no number.", trim(text), what);
  return *value;
}

std::optional<double> warp_attribute(const pugi::xml_attribute& attribute, std::string_view what) {
  if (trim(attribute.value()).empty()) return std::nullopt;
  return warp_number(attribute.value(), what);
}

/// Returns the words of an element that has one for each tilt. It may be absent, or else must have
/// `count` of them if that is given.
Row warp_words(const pugi::xml_node& series, const char* name, std::optional<std::size_t> count) {
  Row words;
  for (const std::string_view line : split(series.child_value(name), '\n'))
    std::ranges::move(words_of(line), std::back_inserter(words));
  if (count && !words.empty() && words.size() != *count)
    fail(ErrorKind::corrupt, "it has {} in <{}>, but {} in <Angles>.",
         counted(std::ssize(words), "value"), name, *count);
  return words;
}

/// Returns for each tilt the mean of a grid's nodes, or nothing unless the grid has a layer for
/// each tilt. Until the CTF is fitted, a grid has a single node.
std::vector<double> warp_grid(const pugi::xml_node& series, const char* name, std::size_t count) {
  const pugi::xml_node grid = series.child(name);
  const double depth = warp_attribute(grid.attribute("Depth"), "Depth").value_or(1);
  if (grid.empty() || (depth == 1 && count > 1)) return {};
  if (depth != static_cast<double>(count))
    fail(ErrorKind::corrupt, "its <{}> is for {} tilts, but it has {}. Fit the CTF again.", name,
         depth, count);
  std::vector<double> sums(count);
  std::vector<double> nodes(count);
  for (const pugi::xml_node& node : grid.children("Node")) {
    const double z = warp_number(node.attribute("Z").value(), "a node's Z");
    if (z < 0 || z >= depth)
      fail(ErrorKind::corrupt, "its <{}> has a node at Z = {}, outside the grid.", name, z);
    sums[static_cast<std::size_t>(z)] += warp_number(node.attribute("Value").value(), name);
    ++nodes[static_cast<std::size_t>(z)];
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (nodes[i] == 0) fail(ErrorKind::corrupt, "its <{}> has no node at Z = {}.", name, i);
    sums[i] /= nodes[i];
  }
  return sums;
}

void read_warp_ctf(const Path& path, const pugi::xml_node& series, TiltFile& file) {
  const auto parameter = [&](const char* name) {
    return warp_attribute(
        series.child("CTF").find_child_by_attribute("Param", "Name", name).attribute("Value"),
        name);
  };
  file.defocus = warp_grid(series, "GridCTF", file.angles.size());
  if (std::ranges::count(file.defocus, 0.0) == std::ssize(file.defocus)) file.defocus.clear();
  // Without a fit, the settings of the microscope are only Warp's defaults.
  if (file.defocus.empty()) return;
  file.lens = {parameter("Voltage"), parameter("Cs"), parameter("Amplitude"), path.native()};
  file.phase_shift = warp_grid(series, "GridCTFPhase", file.angles.size());
  if (file.phase_shift.empty())
    file.phase_shift.assign(file.angles.size(), parameter("PhaseShift").value_or(0));
  for (double& half_turns : file.phase_shift) half_turns *= 180;
  file.is_phase_flipped = true;
}

void forget_zero_dose(TiltFile& file) {
  if (std::ranges::count(file.dose, 0.0) == std::ssize(file.dose)) file.dose.clear();
}

}  // namespace

TiltFile read_warp_xml(const Path& path, std::string_view text) {
  pugi::xml_document document;
  const pugi::xml_parse_result parsed =
      document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  if (parsed.status != pugi::status_ok)
    fail(ErrorKind::corrupt, "line {}: the XML is broken: {}. Is the file cut short?",
         1 + std::ranges::count(text.substr(0, parsed.offset), '\n'), parsed.description());
  const pugi::xml_node series = document.child("TiltSeries");
  if (series.empty())
    fail(ErrorKind::mismatch,
         "this XML holds a <{}>, and not Warp's <TiltSeries>. Pass the file that is named after "
         "the tilt series, such as 'warp_tiltseries/{{name}}.xml'.",
         document.document_element().name());
  const auto level = [&](const char* name) {
    return warp_attribute(series.attribute(name), name).value_or(0);
  };
  // AreAnglesInverted is not read. It reverses how the defocus changes across a tilted image, and
  // leaves the projection as it is.
  TiltFile file{.kind = "Warp's XML", .goes_by_angle = true};
  const double level_y = level("LevelAngleY");
  for (const std::string& word : warp_words(series, "Angles", std::nullopt))
    file.angles.push_back(0 - (warp_number(word, "an angle") + level_y));
  const std::size_t count = file.angles.size();
  if (count == 0) fail(ErrorKind::corrupt, "it has no <Angles>.");
  file.x_tilts.assign(count, level("LevelAngleX"));
  for (const std::string& word : warp_words(series, "Dose", count))
    file.dose.push_back(warp_number(word, "a dose"));
  forget_zero_dose(file);
  read_warp_ctf(path, series, file);
  for (const std::string_view length :
       split(series.attribute("VolumeDimensionsAngstrom").value(), ','))
    file.volume_size.push_back(to_real(trim(length)).value_or(0));

  const Row uses = warp_words(series, "UseTilt", count);
  const std::vector<std::size_t> order = order_of_values(file.angles);
  for (std::size_t rank = 0; rank < uses.size(); ++rank) {
    const std::string use = to_lower(uses[order[rank]]);
    if (use == "true") continue;
    if (use != "false")
      fail(ErrorKind::corrupt, "it has '{}' in <UseTilt>, which is neither True nor False.",
           uses[order[rank]]);
    file.unused.push_back({order[rank], rank});
  }
  if (file.unused.size() == count) fail(ErrorKind::mismatch, "none of its tilts is used.");
  drop_unused(file, count, file.unused, false);
  return file;
}

TiltFile read_tomostar(const Table& table) {
  TiltFile file{.kind = "Warp's tomostar",
                .goes_by_angle = true,
                .angles = star_numbers(table, {"wrpangletilt"}),
                .dose = star_numbers(table, {"wrpdose"})};
  for (double& angle : file.angles) angle = 0 - angle;
  forget_zero_dose(file);
  return file;
}

}  // namespace voxmill::matching
