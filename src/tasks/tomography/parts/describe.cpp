#include "base/text.h"
#include "engine/work.h"
#include "tasks/tomography/parts/parts.h"
#include "text/unicode.h"

namespace voxmill::tomography {
namespace {

constexpr std::array<std::pair<FrameKind, std::string_view>, 5> kinds{
    {{FrameKind::projection, "projections"},
     {FrameKind::flat, "flats"},
     {FrameKind::dark, "darks"},
     {FrameKind::alignment, "alignment"},
     {FrameKind::invalid, "invalid"}}};

std::string beside(const ScanRecord& record, FrameKind kind) {
  if (kind != FrameKind::flat && kind != FrameKind::dark) return "";
  const FramesApart& apart = record.apart(kind);
  return apart.path.empty() ? apart.value_origin : apart.path;
}

std::vector<double> of_projections(const ScanRecord& record, const FrameValues& series) {
  std::vector<double> values;
  for (std::size_t i = 0; i < series.values.size(); ++i) {
    if (record.kinds[i] == FrameKind::projection) values.push_back(series.values[i]);
  }
  return values;
}

std::string describe_range(double low, double high) {
  return low == high ? fmt::format("{:.6g}", low) : fmt::format("{:.6g} to {:.6g}", low, high);
}

std::string describe_series(const ScanRecord& record, const FrameValues& series,
                            std::string_view unit) {
  std::vector<double> values = of_projections(record, series);
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return "none";
  const auto [low, high] = std::ranges::minmax(values);
  return fmt::format("{}{}, from {}", describe_range(low, high), unit, series.origin);
}

std::string describe_runs(const std::vector<Run>& runs) {
  constexpr std::size_t most_named = 6;
  std::vector<std::string> parts;
  for (std::size_t k = 0; k < std::min(runs.size(), most_named); ++k) {
    const Run& run = runs[k];
    const bool ends_file =
        k + 1 == std::min(runs.size(), most_named) || runs[k + 1].name != run.name;
    parts.push_back(fmt::format("{} at position {}{}", run.frames.info().shape[axis_z],
                                run.moment.position, ends_file ? ", from " + run.name : ""));
  }
  if (runs.size() > most_named) parts.push_back(fmt::format("{} runs in all", runs.size()));
  return runs.empty() ? "none" : fmt::to_string(fmt::join(parts, "; "));
}

/// Describes the currents or the exposure times of the projections and of the flats.
std::string describe_light(const ScanParts& parts, std::optional<double> Moment::* value) {
  if (parts.flats.empty()) return "not used";
  std::array<std::vector<double>, 2> values;
  for (const Moment& moment : parts.moments) values[0].push_back((moment.*value).value_or(0));
  for (const Run& run : parts.flats) values[1].push_back((run.moment.*value).value_or(0));
  const auto frames = std::ranges::minmax(values[0]);
  const auto flats = std::ranges::minmax(values[1]);
  if (!(frames.min > 0 && flats.min > 0)) return "not used";
  return fmt::format("{} for projections and {} for flats", describe_range(frames.min, frames.max),
                     describe_range(flats.min, flats.max));
}

std::string describe_angles(std::vector<double> angles) {
  std::erase_if(angles, [](double angle) { return !std::isfinite(angle); });
  if (angles.empty()) return "none";
  std::string text = describe_range(angles.front(), angles.back()) + " degrees";
  std::vector<double> steps;
  for (std::size_t i = 1; i < angles.size(); ++i) steps.push_back(angles[i] - angles[i - 1]);
  if (steps.empty()) return text;
  const auto [low, high] = std::ranges::minmax(steps);
  const double mean = (angles.back() - angles.front()) / static_cast<double>(steps.size());
  // An encoder's readings jitter.
  const bool even = high - low <= 0.1 * std::abs(mean);
  return text + " in steps of " + (even ? describe_range(mean, mean) : describe_range(low, high));
}

}  // namespace

std::string describe_flips(const ScanRecord& record) {
  if (!record.flipped_left_right) return record.flipped_up_down ? "up-down" : "";
  return record.flipped_up_down ? "left-right and up-down" : "left-right";
}

std::string describe_as_text(const ScanParts& parts) {
  const auto from = [](const std::string& origin) {
    return origin.empty() ? "" : ", from " + origin;
  };
  const auto line = [](std::string_view label, const std::string& text) {
    return labelled_line(label, plain_line(text));
  };
  const std::string current =
      parts.current == CurrentRule::off
          ? "not used"
          : fmt::format("{}, {}{}", current_rule_names.at(static_cast<std::size_t>(parts.current)),
                        describe_light(parts, &Moment::current), from(parts.currents_origin));
  return line("flats", describe_runs(parts.flats)) + line("darks", describe_runs(parts.darks)) +
         line("current", current) + line("exposure", describe_light(parts, &Moment::exposure)) +
         line("angles",
              describe_angles(parts.projections.info().angles()) + from(parts.angles_origin)) +
         (parts.flips.empty() ? "" : line("flipped", parts.flips + ", as the file says"));
}

std::string describe_as_text(const ScanRecord& record) {
  constexpr std::size_t most_named = 12;
  std::string text = labelled_line("scan", record.layout);
  for (const auto& [kind, label] : kinds) {
    std::vector<std::string> ranges;
    Index count = 0;
    for (const Range& run : record.runs(kind)) {
      count += run.size();
      if (ranges.size() <= most_named)
        ranges.push_back(ranges.size() < most_named ? fmt::format("{}:{}", run.begin, run.end)
                                                    : "...");
    }
    if (count > 0) {
      text += labelled_line(label, fmt::format("{}, in frames {}", count, fmt::join(ranges, ", ")));
    } else if (kind <= FrameKind::dark) {
      text += labelled_line(label,
                            beside(record, kind).empty() ? "none" : "in " + beside(record, kind));
    }
  }
  if (const std::string flips = describe_flips(record); !flips.empty())
    text += labelled_line("flipped", flips + ", says the file; the correction turns that back");
  const std::string angles = record.angle_doubt.empty()
                                 ? describe_series(record, record.angles, " degrees")
                                 : fmt::format("in doubt: those of {} {}",
                                               record.doubted_angles.origin, record.angle_doubt);
  return text + labelled_line("angles", angles) +
         labelled_line("current", describe_series(record, record.currents, "")) +
         labelled_line("exposure", describe_series(record, record.exposures, ""));
}

Json describe_as_json(const ScanRecord& record) {
  Json json = Json::Object{{"layout", record.layout}};
  for (const auto& [kind, label] : kinds) {
    Json::Array runs;
    for (const Range& run : record.runs(kind)) runs.emplace_back(Json::Array{run.begin, run.end});
    json.member(label) = std::move(runs);
  }
  for (const auto& [key, path] : {std::pair("flats_dataset", &record.flats.path),
                                  std::pair("darks_dataset", &record.darks.path)}) {
    json.member(key) = path->empty() ? Json() : *path;
  }
  for (const auto& [key, series] :
       {std::pair("angles", &record.angles), std::pair("currents", &record.currents),
        std::pair("exposures", &record.exposures)}) {
    Json& values = json.member(key);
    for (const double value : of_projections(record, *series))
      values.push_back(std::isfinite(value) ? Json(value) : Json());
  }
  json.member("flipped_left_right") = record.flipped_left_right;
  json.member("flipped_up_down") = record.flipped_up_down;
  return json;
}

}  // namespace voxmill::tomography
