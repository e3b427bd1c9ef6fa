// These are the dialects of slide scanners. Their coarser levels, thumbnails and labels were left
// out when the pages were scanned.

#include "base/error.h"
#include "formats/tiff/dialect.h"

namespace voxmill {
namespace {

/// Spectral cubes have only a few dozen bands.
constexpr std::size_t most_named_bands = 1024;

/// Turns "255,128,0" into 0xFF8000, and any other text into 0.
std::uint32_t colour_of_triple(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ',');
  std::uint32_t colour = 0;
  for (const std::string_view part : parts)
    colour =
        colour << 8U | (static_cast<std::uint32_t>(to_integer(trim(part)).value_or(0)) & 0xFFU);
  return parts.size() == 3 ? colour : 0;
}

}  // namespace

void arrange_svs(TiffStack& stack) {
  const auto size = to_real(text_between(stack.tags.description, "|MPP =", "|"));
  set_scale(stack.x, size, "micrometer");
  set_scale(stack.y, size, "micrometer");
  // The date is month, day and a year of two digits.
  const std::string_view text = stack.tags.description;
  if (const auto date = split(trim(text_between(text, "|Date =", "|")), '/'); date.size() == 3) {
    stack.acquired = fmt::format("{}{}-{}-{} {}", date[2].size() == 2 ? "20" : "", date[2], date[0],
                                 date[1], trim(text_between(text, "|Time =", "|")));
  }
  set_outer(stack, {{{'z'}, std::ssize(stack.pages)}});
}

void arrange_qptiff(TiffStack& stack) {
  set_outer(stack, {{{'c'}, std::ssize(stack.pages)}});
  if (stack.format.samples > 1 || stack.pages.size() > most_named_bands) return;
  for (std::size_t page = 0; page < stack.pages.size(); ++page) {
    const std::string xml = description_of(stack, page);
    // The scanner's profile has names and colours of its own.
    const std::string_view own = std::string_view(xml).substr(0, xml.find("<ScanProfile"));
    stack.channels.push_back({std::string(text_between(own, "<Name>", "<")),
                              colour_of_triple(text_between(own, "<Color>", "<"))});
  }
}

}  // namespace voxmill
