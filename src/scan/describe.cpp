#include "base/text.h"
#include "engine/work.h"
#include "scan/parts.h"

namespace voxmill::scan {
namespace {

constexpr std::array<std::pair<FrameKind, std::string_view>, 5> kinds{
    {{FrameKind::projection, "projections"},
     {FrameKind::flat, "flats"},
     {FrameKind::dark, "darks"},
     {FrameKind::alignment, "alignment"},
     {FrameKind::invalid, "invalid"}}};

std::string beside(const ScanRecord& record, FrameKind kind) {
  if (kind == FrameKind::flat) return record.flats;
  return kind == FrameKind::dark ? record.darks : "";
}

std::vector<double> of_projections(const ScanRecord& record, const FrameValues& series) {
  std::vector<double> values;
  for (std::size_t i = 0; i < series.values.size(); ++i) {
    if (record.kinds[i] == FrameKind::projection) values.push_back(series.values[i]);
  }
  return values;
}

std::string describe_series(const ScanRecord& record, const FrameValues& series,
                            std::string_view unit) {
  std::vector<double> values = of_projections(record, series);
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return "none";
  const auto [low, high] = std::ranges::minmax(values);
  return fmt::format(
      "{}{}, from {}",
      low == high ? fmt::format("{:.6g}", low) : fmt::format("{:.6g} to {:.6g}", low, high), unit,
      series.origin);
}

}  // namespace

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
  return text + labelled_line("angles", describe_series(record, record.angles, " degrees")) +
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
  for (const auto& [key, path] :
       {std::pair("flats_dataset", &record.flats), std::pair("darks_dataset", &record.darks)}) {
    json.member(key) = path->empty() ? Json() : *path;
  }
  for (const auto& [key, series] :
       {std::pair("angles", &record.angles), std::pair("currents", &record.currents),
        std::pair("exposures", &record.exposures)}) {
    Json& values = json.member(key);
    for (const double value : of_projections(record, *series))
      values.push_back(std::isfinite(value) ? Json(value) : Json());
  }
  return json;
}

}  // namespace voxmill::scan
