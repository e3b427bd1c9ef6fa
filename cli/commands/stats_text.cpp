#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "commands/stats_output.h"
#include "console.h"

namespace voxmill::cli {
namespace {

/// Formats a float as Python prints it, which is also JSON.
std::string json_number(double value) {
  if (!std::isfinite(value)) return "null";
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string json_fields(const Statistics& s, const std::string& indent) {
  std::vector<std::string> fields{fmt::format(R"("count": {})", s.count),
                                  fmt::format(R"("nan": {})", s.nan),
                                  fmt::format(R"("infinite": {})", s.infinite)};
  for (const auto& [name, value] :
       {std::pair{"min", s.min}, {"max", s.max}, {"mean", s.mean}, {"std", s.std}}) {
    fields.push_back(fmt::format(R"("{}": {})", name, json_number(value)));
  }
  std::vector<std::string> parts;
  for (const auto& [q, value] : s.quantiles)
    parts.push_back(fmt::format(R"("{}": {})", json_number(q + 0.0), json_number(value)));
  fields.push_back(fmt::format(R"("quantiles": {{{}}})", fmt::join(parts, ", ")));
  if (const auto& histogram = s.histogram) {
    parts.clear();
    for (const double edge : histogram->edges) parts.push_back(json_number(edge));
    fields.push_back(
        fmt::format(R"("histogram": {{"counts": [{}], "edges": [{}], "below": {}, "above": {}}})",
                    fmt::join(histogram->counts, ", "), fmt::join(parts, ", "), histogram->below,
                    histogram->above));
  }
  return fmt::format("{}{}", indent, fmt::join(fields, ",\n" + indent));
}

std::string readable(double value) {
  if (std::isnan(value)) return "-";
  return value == std::floor(value) && std::abs(value) < 1e15 ? fmt::format("{:.0f}", value)
                                                              : fmt::format("{:.7g}", value);
}

std::vector<std::string> table_column(const Statistics& s, bool with_odd_values) {
  std::vector<std::string> cells{fmt::to_string(s.count)};
  if (with_odd_values)
    cells.insert(cells.end(), {fmt::to_string(s.nan), fmt::to_string(s.infinite)});
  for (const double value : {s.min, s.max, s.mean, s.std}) cells.push_back(readable(value));
  for (const auto& [q, value] : s.quantiles) cells.push_back(readable(value));
  return cells;
}

/// There is a column for all voxels and one for each channel, in as many tables as a screen needs.
std::string tables(const Measured& measured) {
  const Statistics& all = measured.statistics;
  const bool odd = all.nan + all.infinite > 0;
  std::vector<std::string> labels{"count"};
  if (odd) labels.insert(labels.end(), {"NaN", "infinite"});
  labels.insert(labels.end(), {"min", "max", "mean", "std"});
  for (const auto& [q, value] : all.quantiles) labels.push_back(fmt::format("quantile {}", q));
  std::vector<std::pair<std::string, std::vector<std::string>>> columns{
      {"all", table_column(all, odd)}};
  for (std::size_t c = 0; all.channels.size() > 1 && c < all.channels.size(); ++c) {
    columns.emplace_back(one_line(measured.channel_name(c)), table_column(all.channels[c], odd));
  }
  constexpr std::size_t side_by_side = 5;
  std::string text;
  for (std::size_t first = 0; first < columns.size(); first += side_by_side) {
    for (std::size_t row = columns.size() > 1 ? 0 : 1; row <= labels.size(); ++row) {
      text += fmt::format("{:<16}", row > 0 ? labels[row - 1] : "");
      for (std::size_t i = first; i < std::min(first + side_by_side, columns.size()); ++i) {
        text += fmt::format(" {:>14.14}", row > 0 ? columns[i].second[row - 1] : columns[i].first);
      }
      text += '\n';
    }
    text += '\n';
  }
  return text;
}

std::string bars(const Histogram& histogram) {
  constexpr std::size_t most_rows = 16;
  constexpr double widest = 40;
  const std::size_t bins = histogram.counts.size();
  const std::size_t merged = (bins + most_rows - 1) / most_rows;
  std::vector<std::int64_t> rows((bins + merged - 1) / merged);
  for (std::size_t i = 0; i < bins; ++i) rows[i / merged] += histogram.counts[i];
  const double tallest = std::log1p(std::max<std::int64_t>(std::ranges::max(rows), 1));
  std::string text = fmt::format("{:>12} {:>12} {:>13}  on a log scale\n", "from", "to", "count");
  if (histogram.below > 0)
    text += fmt::format("{:>12} {:>12.6g} {:>13}  below the range\n", "-inf",
                        histogram.edges.front(), histogram.below);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const auto length =
        static_cast<std::size_t>(std::ceil(widest * (std::log1p(rows[row]) / tallest)));
    text += fmt::format("{:>12.6g} {:>12.6g} {:>13}{}\n", histogram.edges[row * merged],
                        histogram.edges[std::min((row + 1) * merged, bins)], rows[row],
                        length > 0 ? "  " + std::string(length, '#') : "");
  }
  if (histogram.above > 0)
    text += fmt::format("{:>12.6g} {:>12} {:>13}  above the range\n", histogram.edges.back(), "inf",
                        histogram.above);
  return text;
}

}  // namespace

std::string as_text(const Measured& measured) {
  const auto& histogram = measured.statistics.histogram;
  return tables(measured) + (histogram ? bars(*histogram) : "");
}

std::string as_json(const Measured& measured) {
  std::vector<std::string> channels;
  for (const Statistics& channel : measured.statistics.channels)
    channels.push_back("\n    {\n" + json_fields(channel, "      ") + "\n    }");
  return fmt::format("{{\n{},\n  \"channels\": [{}{}]\n}}\n",
                     json_fields(measured.statistics, "  "), fmt::join(channels, ","),
                     channels.empty() ? "" : "\n  ");
}

}  // namespace voxmill::cli
