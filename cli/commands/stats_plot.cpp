// The histogram as SVG: a line for each channel, with counts on a log scale.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "commands/stats_output.h"
#include "console.h"
#include "output/small_file.h"

namespace voxmill::cli {
namespace {

constexpr double left = 80;
constexpr double right = 760;
constexpr double top = 50;
constexpr double bottom = 400;
constexpr std::string_view svg_start =
    R"(<svg xmlns="http://www.w3.org/2000/svg" width="800" height="460" )";
constexpr FileKind plot_kind{"plot that voxmill has made", "plot",
                             [](std::string_view start) { return start.starts_with(svg_start); }};

std::string escaped(const std::string& text) {
  std::string result;
  for (const char c : one_line(text)) {
    result += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
    // XML has no U+FFFE and U+FFFF.
    if (result.ends_with("\xEF\xBF\xBE") || result.ends_with("\xEF\xBF\xBF"))
      result.replace(result.size() - 3, 3, "?");
  }
  return result;
}

std::string label(double x, double y, const std::string& text,
                  std::string_view more = R"(text-anchor="middle")") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" {}>{}</text>)"
                     "\n",
                     x, y, more, escaped(text));
}

/// The horizontal axis, on which the bins are equally wide.
class ValueAxis {
 public:
  ValueAxis(const Histogram& histogram, std::string spacing)
      : spacing_(std::move(spacing)),
        low_(histogram.edges.front()),
        high_(histogram.edges.back()) {}

  double place(double value) const {
    const double width = warp(high_) - warp(low_);
    return left + (right - left) * (width > 0 ? (warp(value) - warp(low_)) / width : 0.5);
  }

  /// Round values that are far enough apart to be labelled.
  std::vector<double> ticks() const {
    std::vector<double> ticks;
    const auto offer = [&](double value) {
      const auto crowds = [&](double other) { return std::abs(place(other) - place(value)) < 70; };
      if (value >= low_ && value <= high_ && std::ranges::none_of(ticks, crowds))
        ticks.push_back(value);
    };
    if (spacing_ != "linear") {
      offer(0);
      for (int power = spacing_ == "log" ? -320 : 0; power < 309; ++power) {
        for (const double sign : {1, -1}) offer(sign * std::pow(10.0, power));
      }
    }
    if (ticks.size() >= 3) return ticks;
    const double rough = high_ / 8 - low_ / 8;
    const double decade = std::pow(10.0, std::floor(std::log10(rough)));
    const double step = decade * (rough <= decade       ? 1
                                  : rough <= 2 * decade ? 2
                                  : rough <= 5 * decade ? 5
                                                        : 10);
    for (int i = 0; i <= 8; ++i) offer((std::ceil(low_ / step) + i) * step + 0.0);
    if (ticks.empty()) offer(low_);
    return ticks;
  }

 private:
  double warp(double value) const {
    return spacing_ == "log"     ? std::log(value)
           : spacing_ == "asinh" ? std::asinh(value)
                                 : value / 2;
  }

  std::string spacing_;
  double low_;
  double high_;
};

/// Of more bins than can be seen, each step shows the tallest.
template <class Height>
std::string outline(const Histogram& histogram, const ValueAxis& axis, const Height& height) {
  const std::size_t bins = histogram.counts.size();
  const std::size_t merged = (bins + 2047) / 2048;
  std::string path = fmt::format("M{} {}", left, bottom);
  for (std::size_t first = 0; first < bins; first += merged) {
    const std::size_t end = std::min(first + merged, bins);
    const auto count = *std::max_element(&histogram.counts[first], &histogram.counts[end - 1] + 1);
    path += fmt::format("V{:.1f}H{:.2f}", height(static_cast<double>(count)),
                        axis.place(histogram.edges[end]));
  }
  return path + fmt::format("V{}", bottom);
}

std::string draw(const Measured& measured, const Histogram& pooled) {
  const ValueAxis axis(pooled, measured.spacing);
  const int decades =
      1 + static_cast<int>(std::log10(std::max<std::int64_t>(std::ranges::max(pooled.counts), 1)));
  const auto height = [&](double count) {
    return count < 1 ? bottom
                     : bottom - (bottom - top) * (std::log10(count) + 0.3) / (decades + 0.3);
  };
  std::string svg = std::string(svg_start) +
                    R"(viewBox="0 0 800 460" font-family="sans-serif" font-size="13">)"
                    "\n"
                    R"(<rect width="800" height="460" fill="white"/>)"
                    "\n";
  for (int decade = 0; decade <= decades; ++decade) {
    const double count = std::pow(10.0, decade);
    svg += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#ddd"/>)"
                       "\n",
                       left, height(count), right);
    svg += label(left - 8, height(count) + 4,
                 decade < 5 ? fmt::format("{}", count) : fmt::format("1e{}", decade),
                 R"(text-anchor="end")");
  }
  for (const double value : axis.ticks()) {
    svg += fmt::format(R"(<path d="M{:.1f} {}v6" stroke="black"/>)"
                       "\n",
                       axis.place(value), bottom);
    svg += label(axis.place(value), bottom + 21, fmt::format("{:.9g}", value));
  }
  svg += fmt::format(R"(<path d="{}" fill="#b8c4d0" stroke="#56687a"/>)"
                     "\n",
                     outline(pooled, axis, height));
  constexpr std::array colours{"#d55e00", "#009e73", "#0072b2", "#cc79a7",
                               "#e69f00", "#56b4e9", "#000000"};
  const std::vector<Statistics>& channels = measured.statistics.channels;
  for (std::size_t c = 0;
       channels.size() > 1 && channels.size() <= colours.size() && c < channels.size(); ++c) {
    svg +=
        fmt::format(R"(<path d="{}" fill="none" stroke="{}" stroke-width="1.5"/>)"
                    "\n",
                    outline(channels[c].histogram.value_or(pooled), axis, height), colours.at(c));
    svg += label(right - 6, top + 18.0 * static_cast<double>(c + 1), measured.channel_name(c),
                 fmt::format(R"(text-anchor="end" fill="{}")", colours.at(c)));
  }
  svg += fmt::format(R"(<path d="M{} {}V{}H{}" fill="none" stroke="black"/>)"
                     "\n",
                     left, top, bottom, right);
  svg += label((left + right) / 2, 28, measured.name, R"(text-anchor="middle" font-size="16")");
  svg += label((left + right) / 2, bottom + 46,
               fmt::format("value ({}, {} spacing)", dtype_name(measured.dtype), measured.spacing));
  return svg +
         label(-(top + bottom) / 2, 22, "voxels per bin",
               R"svg(text-anchor="middle" transform="rotate(-90)")svg") +
         "</svg>\n";
}

}  // namespace

void check_plot_path(const std::filesystem::path& path, bool overwrite) {
  const std::string& name = path.native();
  if (path.extension() != ".svg" && path.extension() != ".SVG") {
    throw Error(ErrorKind::invalid_argument,
                name + ": a plot is SVG, so its name must end in .svg.");
  }
  check_small_file(path, plot_kind, overwrite);
}

void save_plot(const std::filesystem::path& path, const Measured& measured, bool overwrite) {
  if (measured.statistics.histogram)
    publish_small_file(path, draw(measured, *measured.statistics.histogram), plot_kind, overwrite);
}

}  // namespace voxmill::cli
