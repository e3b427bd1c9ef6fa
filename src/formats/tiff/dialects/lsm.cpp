// In Zeiss LSM, a page holds all channels of a plane. A record in the first page says what the
// pages are.

#include "base/error.h"
#include "formats/tiff/dialect.h"
#include "text/unicode.h"

namespace voxmill {
namespace {

constexpr int lsm_record_tag = 34412;

/// The block starts with its size, the counts of colours and of names, and where those lie in it.
void apply_lsm_channels(TiffStack& stack, const File& file, Index offset) {
  if (offset == 0) return;
  const std::string block = read_part(file, offset, 64 * kibibyte);
  const Index channels = stack.format.samples;
  if (number_at<std::uint32_t>(block, 4) != channels) return;
  for (Index c = 0; c < channels; ++c) {
    const auto rgb = number_at<std::uint32_t>(block, number_at<std::uint32_t>(block, 12) + 4 * c);
    stack.channels.push_back(
        {.colour = (rgb & 0xFFU) << 16U | (rgb & 0xFF00U) | (rgb >> 16U & 0xFFU)});
  }
  if (number_at<std::uint32_t>(block, 8) != channels) return;
  std::size_t at = number_at<std::uint32_t>(block, 16);
  for (Index c = 0; c < channels && at + 4 <= block.size(); ++c) {
    const std::string name = block.substr(at + 4, number_at<std::uint32_t>(block, at));
    stack.channels[c].name = decode_text(name.substr(0, name.find('\0')));
    at += 4 + name.size();
  }
}

}  // namespace

void arrange_lsm(TiffStack& stack) {
  const File file = File::open(stack.files[0]);
  if (file.size() > 4 * gibibyte)
    fail({ErrorKind::unsupported, "variant_not_read"},
         "it has over 4 GiB, where its offsets begin again at 0.");
  const TiffEntry& entry = *find_entry(stack.tags, lsm_record_tag);
  std::string record = read_part(file, entry.offset, 272);
  record.resize(std::min<std::size_t>(record.size(), number_at<std::uint32_t>(record, 4)));
  if (record.size() < 90) fail(ErrorKind::corrupt, "its record of the axes is cut off.");
  const auto length = [&](std::size_t at) {
    return std::max<Index>(number_at<std::int32_t>(record, at), 1);
  };
  const Index planes = length(16);
  const Index channels = length(20);
  const Index times = length(24);
  // Stage positions, and the tiles of a mosaic, are each an image.
  check_size({1, length(268), length(264), times, planes}, 1);
  const Index images = length(264) * length(268);
  // The other types scan lines, splines or points, so that a page's rows are not y.
  if (const auto type = number_at<std::uint16_t>(record, 88); type != 0 && type != 3 && type != 6)
    fail({ErrorKind::unsupported, "variant_not_read"},
         "its scan is of type {}, and only scans of planes are read.", type);
  if (channels != stack.format.samples || images * times * planes != std::ssize(stack.pages)) {
    fail(ErrorKind::corrupt, "it describes {} of {}, but has {} of {}.",
         counted(images * times * planes, "plane"), counted(channels, "channel"),
         counted(std::ssize(stack.pages), "page"), stack.format.describe());
  }
  set_scale(stack.x, 1e6 * number_at<double>(record, 40), "micrometer");
  set_scale(stack.y, 1e6 * number_at<double>(record, 48), "micrometer");
  set_scale(stack.z, 1e6 * number_at<double>(record, 56), "micrometer");
  Dimension time{'t'};
  set_scale(time, number_at<double>(record, 112), "second");
  set_outer(stack, {{time, times}, {stack.z, planes}});
  stack.tags.rgb = false;  // LSM marks any three channels as RGB.
  apply_lsm_channels(stack, file, number_at<std::uint32_t>(record, 108));
  if (images == 1) return;

  const auto pages = std::make_shared<const std::vector<TiffPage>>(std::exchange(stack.pages, {}));
  set_images(stack, images, [pages, model = stack, count = times * planes](Index image) {
    TiffStack own = model;
    own.pages.assign(pages->begin() + image * count, pages->begin() + (image + 1) * count);
    return own;
  });
}

}  // namespace voxmill
