// ScanImage's pages run over the saved channels first, and its settings are lines of MATLAB.

#include "base/error.h"
#include "formats/measures.h"
#include "formats/tiff/dialect.h"

namespace voxmill {
namespace {

class ScanImageSettings {
 public:
  /// The settings are in the tag Software, or before ScanImage 2016 in the description.
  explicit ScanImageSettings(const TiffTags& tags)
      : text_(tags.software + "\n" + tags.description) {}

  std::string_view text(std::string_view key) const {
    const std::string_view rest = text_between(text_, fmt::format("{} =", key), "\n");
    return trim(rest.substr(0, rest.find('\r')));
  }

  /// Returns the elements of a number, a vector or a matrix.
  std::vector<double> numbers(std::string_view key) const {
    std::string list(text(key));
    std::ranges::replace_if(
        list, [](char c) { return c == '[' || c == ']' || c == ';' || c == ','; }, ' ');
    std::vector<double> values;
    for (const std::string_view word : split(list, ' ')) {
      if (const auto value = to_real(word); value && std::isfinite(*value))
        values.push_back(*value);
    }
    return values;
  }

  double number(std::string_view key) const { return to_real(text(key)).value_or(0); }

  /// Returns the value of the first key that holds a finite count, or else 0.
  Index count(std::initializer_list<std::string_view> keys) const {
    for (const std::string_view key : keys) {
      if (number(key) >= 1 && number(key) < 1e9) return static_cast<Index>(number(key));
    }
    return 0;
  }

  bool is_on(std::string_view key) const { return text(key) == "true" || text(key) == "1"; }
  bool is_off(std::string_view key) const { return text(key) == "false" || text(key) == "0"; }

 private:
  std::string text_;
};

void apply_scanimage_sizes(TiffStack& stack, const ScanImageSettings& settings) {
  // The setting holds the x and y of the field's four corners, clockwise from the top left.
  if (const auto corners = settings.numbers("SI.hRoiManager.imagingFovUm"); corners.size() == 8) {
    const auto side = [&](std::size_t to) {
      return std::hypot(corners[to] - corners[0], corners[to + 1] - corners[1]);
    };
    set_scale(stack.x, side(2) / static_cast<double>(stack.format.width), "micrometer");
    set_scale(stack.y, side(6) / static_cast<double>(stack.format.height), "micrometer");
  }
  if (const auto stage = settings.numbers("SI.hMotors.motorPosition"); stage.size() >= 2) {
    set_position(stack.x, stage[0], "um");
    set_position(stack.y, stage[1], "um");
  }
  for (const std::string_view key :
       {"SI.hStackManager.stackZStepSize", "SI.hStackManager.actualStackZStepSize"})
    set_scale(stack.z, std::abs(settings.number(key)), "micrometer");
  // The list of depths overrules the stated step. If it is uneven, z gets no scale.
  const std::vector<double> depths = settings.numbers("SI.hStackManager.zs");
  if (depths.size() < 2) return;
  const double step = depths[1] - depths[0];
  stack.z = {'z'};
  const auto uneven = [step](double a, double b) {
    return std::abs(b - a - step) > 0.01 * std::abs(step);
  };
  if (std::ranges::adjacent_find(depths, uneven) == depths.end())
    set_scale(stack.z, std::abs(step), "micrometer");
}

/// Keeps the first `kept` of every `period` pages, and fills up the last period with gaps.
void keep_of_each_period(TiffStack& stack, Index period, Index kept) {
  const Index count = std::ssize(stack.pages);
  check_missing_planes(count, ceil_div(count, period) * kept);
  std::vector<TiffPage> pages;
  for (Index start = 0; start < count; start += period) {
    for (Index i = start; i < start + kept; ++i)
      pages.push_back(i < count ? stack.pages[i] : missing_page);
  }
  stack.pages = std::move(pages);
}

}  // namespace

void arrange_scanimage(TiffStack& stack) {
  const ScanImageSettings settings(stack.tags);
  const Index channels = std::ssize(settings.numbers("SI.hChannels.channelSave"));
  if (channels == 0) return doubt_pages(stack, "the settings of its version are not read");
  if (settings.is_on("SI.hRoiManager.mroiEnable"))
    return doubt_pages(stack, "they hold several regions, which are not put together");
  const Index frames = ceil_div(std::ssize(stack.pages), channels);
  const Index averaged = std::max<Index>(settings.count({"SI.hScan2D.logAverageFactor"}), 1);
  const Index repeats = settings.count({"SI.hStackManager.framesPerSlice"}) / averaged;
  const bool stackless = settings.is_off("SI.hStackManager.enable");
  const bool fast = !stackless && (settings.is_on("SI.hFastZ.enable") ||
                                   settings.text("SI.hStackManager.stackMode") == "'fast'");
  Index slices = settings.count({"SI.hStackManager.actualNumSlices", "SI.hStackManager.numSlices"});
  if (fast && settings.text("SI.hStackManager.actualNumSlices").empty())
    slices = std::max(slices, std::ssize(settings.numbers("SI.hStackManager.zs")));
  if (slices == 0 && repeats > 0 && frames % repeats == 0) slices = frames / repeats;
  if (slices == 0 || stackless) slices = 1;
  check_size({1, 1, channels, slices, std::max<Index>(repeats, 1)}, 1);

  // A fast stack also saves the frames during which the focus flies back.
  Index period = slices;
  if (fast && slices > 1) {
    const Index stated = settings.count(
        {"SI.hStackManager.numFramesPerVolumeWithFlyback", "SI.hFastZ.numFramesPerVolume"});
    period = stated > 0 ? stated : slices + settings.count({"SI.hFastZ.numDiscardFlybackFrames"});
    // Only the versions that count a volume's frames can repeat a slice in a fast stack.
    if (period < slices || averaged > 1 ||
        settings.count({"SI.hStackManager.numFramesPerVolume"}) > slices)
      return doubt_pages(stack, "its volumes repeat or average their frames");
  }
  const bool repeated = !fast && slices > 1 && repeats > 1;
  if (repeated) period = slices * repeats;
  const Index before = std::max<Index>(settings.count({"frameNumberAcquisition"}) - 1, 0);
  if (before / averaged % period != 0) return doubt_pages(stack, "it begins within a volume");
  if (repeated && frames > period)
    return doubt_pages(stack, "it repeats both its slices and its volumes");

  apply_scanimage_sizes(stack, settings);
  if (const auto at = settings.numbers("epoch"); at.size() == 6)
    stack.acquired = fmt::format("{}-{}-{} {}:{}:{:.3f}", at[0], at[1], at[2], at[3], at[4], at[5]);
  const double frame_time =
      settings.number("SI.hRoiManager.scanFramePeriod") * static_cast<double>(averaged);
  Dimension time{'t'};
  if (fast || repeated || slices == 1)
    set_scale(time, frame_time * static_cast<double>(repeated ? 1 : period), "second");
  keep_of_each_period(stack, period * channels, (repeated ? period : slices) * channels);
  if (repeated) {
    set_outer(stack, {{stack.z, slices}, {time, repeats}, {{'c'}, channels}});
  } else {
    set_outer(stack, {{time, ceil_div(frames, period)}, {stack.z, slices}, {{'c'}, channels}});
    stack.continues_in_time = !stack.outer.empty() && stack.outer[0].dimension.letter == 't';
  }
}

}  // namespace voxmill
