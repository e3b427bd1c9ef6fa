#include "base/error.h"
#include "engine/work.h"
#include "formats/open.h"
#include "scan/parts.h"
#include "voxmill/voxmill.h"

namespace voxmill {
namespace {

std::string level_path(const Opened& input, std::size_t k) {
  return input.stored.levels.empty() ? "" : input.stored.levels[k].path;
}

void add_geometry(Json& object, const Info& info) {
  object.member("shape") = Json::list(info.present(info.shape));
  object.member("scale") = Json::list(info.present(&Axis::scale));
  object.member("translation") = Json::list(info.present(&Axis::translation));
}

Json as_json(const Opened& input) {
  const Info& info = input.volume.info();
  Json json = Json::Object{{"format", input.stored.format}, {"dtype", dtype_name(info.dtype)}};
  for (const char letter : info.letters()) json.member("axes").push_back(std::string(1, letter));
  add_geometry(json, info);
  for (const std::string& unit : info.present(&Axis::unit))
    json.member("units").push_back(unit.empty() ? Json() : unit);
  json.member("channel_names") = Json::list(info.channel_names);
  for (std::size_t k = 0; k < input.levels.size(); ++k) {
    Json level = Json::Object{
        {"path", level_path(input, k)}, {"shape", {}}, {"scale", {}}, {"translation", {}}};
    if (const auto& geometry = input.levels[k]) add_geometry(level, *geometry);
    json.member("levels").push_back(std::move(level));
  }
  if (input.stored.scan) json.member("scan") = scan::describe_as_json(*input.stored.scan);
  return json;
}

/// "z 0.5, y 0.36, x 0.36 micrometer": a unit stands after the last of the axes that share it.
std::string per_axis(const Info& info, double Axis::* value) {
  std::vector<int> axes = info.present_axes();
  std::erase(axes, axis_c);
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Axis& axis = info.axes.at(axes[i]);
    parts.push_back(fmt::format("{} {:.7g}", axis_names[axes[i]], axis.*value));
    if (i + 1 < axes.size() && info.axes.at(axes[i + 1]).unit == axis.unit) continue;
    const bool others_have_one =
        std::ranges::any_of(info.axes, [](const Axis& a) { return !a.unit.empty(); });
    if (!axis.unit.empty()) parts.back() += " " + axis.unit;
    if (axis.unit.empty() && others_have_one) parts.back() += " (no unit)";
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string as_text(const Opened& input) {
  const Info& info = input.volume.info();
  std::string stored_axes;
  for (const Dimension& dimension : input.stored.dimensions) stored_axes += dimension.letter;
  std::string text = labelled_line("format", input.stored.details);
  text += labelled_line(
      "axes", info.letters() + (stored_axes == info.letters() ? "" : ", stored as " + stored_axes));
  text += labelled_line("shape", info.format(info.shape));
  text += labelled_line(
      "dtype", fmt::format("{}{}, {} in all", dtype_name(info.dtype), info.label ? " labels" : "",
                           format_bytes(info.byte_count())));
  text += labelled_line("voxel size", per_axis(info, &Axis::scale) +
                                          (info.has_voxel_size ? "" : " (not stated by the file)"));
  if (std::ranges::any_of(info.axes, [](const Axis& axis) { return axis.translation != 0; })) {
    text += labelled_line("translation", per_axis(info, &Axis::translation));
  }
  if (!info.channel_names.empty())
    text += labelled_line("channels", fmt::format("{}", fmt::join(info.channel_names, ", ")));
  for (std::size_t k = 0; k < input.stored.levels.size(); ++k) {
    const auto& level = input.levels[k];
    const std::string path = level_path(input, k);
    text += labelled_line(
        fmt::format("level {}", k),
        (level ? fmt::format("{}; {}", level->format(level->shape), per_axis(*level, &Axis::scale))
               : "cannot be read") +
            (path == fmt::to_string(k) ? "" : fmt::format("; at '{}'", path)));
  }
  if (input.stored.scan) text += scan::describe_as_text(*input.stored.scan);
  return text;
}

}  // namespace

Description describe(const std::filesystem::path& path, const OpenOptions& options) {
  const Opened input = open_input(path, options);
  std::vector<std::string> notes = input.stored.notes;
  if (const auto& scan = input.stored.scan) {
    for (const auto* more : {&scan->angle_notes, &scan->current_notes})
      notes.insert(notes.end(), more->begin(), more->end());
  }
  constexpr std::size_t most_gaps = 10;
  const std::vector<Gap>& gaps = input.volume.source().layout().gaps;
  for (const Gap& gap : std::span(gaps).first(std::min(gaps.size(), most_gaps)))
    notes.push_back(gap.cause);
  if (gaps.size() > most_gaps)
    notes.push_back(fmt::format("and {} more such parts.", gaps.size() - most_gaps));
  return {as_text(input), as_json(input).dump(), notes};
}

}  // namespace voxmill
