// In Zeiss LSM, a page holds all channels of a plane. A record in the first page says what the
// pages are.

#include "base/error.h"
#include "formats/measures.h"
#include "formats/tiff/dialect.h"
#include "text/dates.h"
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

/// Reads a list that follows its count, and whose entries have `width` numbers each. It is empty
/// unless it has `count` entries.
std::vector<double> read_lsm_list(const File& file, Index offset, Index count, Index width) {
  if (offset == 0 || number_at<std::uint32_t>(read_part(file, offset, 4), 0) != count) return {};
  const std::string bytes = read_part(file, offset + 4, 8 * count * width);
  if (std::ssize(bytes) < 8 * count * width) return {};
  std::vector<double> numbers;
  for (std::size_t at = 0; at < bytes.size(); at += 8)
    numbers.push_back(number_at<double>(bytes, at));
  return numbers;
}

/// The settings of the scan are entries with a key, a type, a size and a value. Those of the
/// recording come first, and one of them is its start in days since 30 December 1899.
std::string read_lsm_date(const File& file, Index offset) {
  constexpr std::uint32_t start_key = 0x10000036;
  constexpr double days_to_1970 = 25569;
  const std::string entries = offset == 0 ? "" : read_part(file, offset, 64 * kibibyte);
  for (std::size_t at = 0; at < entries.size();
       at += std::size_t{12} + number_at<std::uint32_t>(entries, at + 8)) {
    if (number_at<std::uint32_t>(entries, at) == start_key)
      return date_of_seconds(86400 * (number_at<double>(entries, at + 12) - days_to_1970));
  }
  return "";
}

/// Returns the x, y and z of each image in meters. Stage positions run faster than tiles.
std::vector<double> read_lsm_places(const File& file, std::string_view record, Index positions,
                                    Index tiles) {
  const std::vector<double> stage =
      read_lsm_list(file, number_at<std::uint32_t>(record, 376), positions, 3);
  const std::vector<double> mosaic =
      read_lsm_list(file, number_at<std::uint32_t>(record, 336), tiles, 3);
  std::vector<double> places;
  for (Index image = 0; image < positions * tiles; ++image) {
    for (Index i = 0; i < 3; ++i) {
      places.push_back(number_at<double>(record, 64 + 8 * i) +
                       (stage.empty() ? 0 : stage[image % positions * 3 + i]) +
                       (mosaic.empty() ? 0 : mosaic[image / positions * 3 + i]));
    }
  }
  return places;
}

}  // namespace

void arrange_lsm(TiffStack& stack) {
  const File file = File::open(stack.files[0]);
  if (file.size() > 4 * gibibyte)
    fail({ErrorKind::unsupported, "variant_not_read"},
         "it has over 4 GiB, where its offsets begin again at 0.");
  const TiffEntry& entry = *find_entry(stack.tags, lsm_record_tag);
  std::string record = read_part(file, entry.offset, 380);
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
  // The stated interval is 0 if the scans follow one another as fast as they can.
  if (const Index offset = number_at<std::uint32_t>(record, 132);
      offset > 0 && times > 1 && !time.scale) {
    if (const auto stamps = read_lsm_list(file, offset + 4, times, 1); !stamps.empty())
      set_scale(time, (stamps.back() - stamps[0]) / static_cast<double>(times - 1), "second");
  }
  stack.acquired = read_lsm_date(file, number_at<std::uint32_t>(record, 124));
  stack.tags.rgb = false;  // LSM marks any three channels as RGB.
  apply_lsm_channels(stack, file, number_at<std::uint32_t>(record, 108));
  // Each channel has the two ends of the band that it detects.
  const auto bands = read_lsm_list(file, number_at<std::uint32_t>(record, 204), channels, 2);
  if (!bands.empty()) stack.channels.resize(channels);
  for (std::size_t c = 0; 2 * c < bands.size(); ++c)
    stack.channels[c].emission = stated_wavelength((bands[2 * c] + bands[2 * c + 1]) / 2, "m");

  const auto pages = std::make_shared<const std::vector<TiffPage>>(std::exchange(stack.pages, {}));
  set_images(stack, images,
             [pages, model = stack, time, times, planes,
              places = read_lsm_places(file, record, length(264), length(268))](Index image) {
               TiffStack own = model;
               const Index count = times * planes;
               own.pages.assign(pages->begin() + image * count,
                                pages->begin() + (image + 1) * count);
               for (Index i = 3 * image; Dimension* const dimension : {&own.x, &own.y, &own.z})
                 set_position(*dimension, seven_digits(1e6 * places[i++]), "um");
               set_outer(own, {{time, times}, {own.z, planes}});
               return own;
             });
}

}  // namespace voxmill
