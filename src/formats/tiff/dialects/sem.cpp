// Scanning electron microscopes keep their pixel size as text in a private tag.

#include "base/error.h"
#include "formats/tiff/dialect.h"
#include "text/unicode.h"
#include "volume/units.h"

namespace voxmill {
namespace {

std::string text_of_tag(const TiffStack& stack, int tag) {
  const TiffEntry* const entry = find_entry(stack.tags, tag);
  if (entry == nullptr) return "";
  std::string text =
      read_part(File::open(stack.files[0]), entry->offset, std::min(entry->count, mebibyte));
  std::ranges::replace(text, '\0', '\n');
  std::erase(text, '\r');
  return "\n" + text;
}

/// Returns a length in micrometers, or 0. The line after the key is like "Image Pixel Size = 26.37
/// nm".
double zeiss_length(std::string_view text, std::string_view key) {
  const std::string_view value =
      text_between(text_between(text, fmt::format("\n{}\n", key), "\n"), "=", "\n");
  const std::size_t space = std::min(value.find(' '), value.size());
  const std::string unit = decode_text(trim(value.substr(space)));
  return to_real(value.substr(0, space)).value_or(0) * length_ratio(unit, "micrometer").value_or(0);
}

}  // namespace

void apply_sem_pixel_size(TiffStack& stack) {
  // FEI's lengths are in meters.
  for (const int tag : {34680, 34682}) {
    const std::string fei = text_of_tag(stack, tag);
    const double width = to_real(text_between(fei, "\nPixelWidth=", "\n")).value_or(0);
    const double height = to_real(text_between(fei, "\nPixelHeight=", "\n")).value_or(width);
    set_scale(stack.x, 1e6 * width, "micrometer");
    set_scale(stack.y, 1e6 * height, "micrometer");
  }
  // Later sizes overrule earlier ones, as AP_PIXEL_SIZE may be that of the screen and not of the
  // image.
  const std::string zeiss = text_of_tag(stack, 34118);
  if (zeiss.empty()) return;
  for (const double size :
       {zeiss_length(zeiss, "AP_PIXEL_SIZE"),
        zeiss_length(zeiss, "AP_WIDTH") / static_cast<double>(stack.format.width),
        zeiss_length(zeiss, "AP_IMAGE_PIXEL_SIZE")}) {
    set_scale(stack.x, size, "micrometer");
    set_scale(stack.y, size, "micrometer");
  }
}

}  // namespace voxmill
