// Two informal conventions arrange pages: ImageJ's lines of key=value, and tifffile's JSON.

#include <charconv>
#include <map>

#include "base/bytes.h"
#include "base/error.h"
#include "formats/ome_zarr/multiscale.h"
#include "formats/series.h"
#include "formats/tiff/stack.h"
#include "text/unicode.h"
#include "volume/units.h"

namespace voxmill {
namespace {

/// NumPy allows no more dimensions. Those of length 1 count too.
constexpr std::size_t most_dimensions = 64;

/// ImageJ writes the micro sign as the text \u00B5, and older versions as one Latin-1 byte.
std::string decode_unit(std::string_view text) {
  std::string unit;
  std::uint32_t code = 0;
  if (text.starts_with("\\u") && text.size() >= 6 &&
      std::from_chars(&text[2], &text[2] + 4, code, 16).ec == std::errc()) {
    unit = to_utf8(std::u32string(1, code));
    text.remove_prefix(6);
  } else if (text == "\xB5m" || text == "\xC5") {
    unit = decode_text(text.substr(0, 1));
    text.remove_prefix(1);
  }
  return unit.append(text);
}

/// Returns the entries of one type in ImageJ's metadata. That block starts with "IJIJ" and pairs of
/// a type and a count of entries.
std::vector<std::string_view> imagej_entries(const TiffTags& tags, std::uint32_t type) {
  const std::string_view data = tags.imagej_metadata;
  if (tags.imagej_sizes.empty() || tags.imagej_sizes[0] > data.size()) return {};
  const bool big = data.starts_with("IJIJ");
  const std::byte* const bytes = bytes_of(data).data();
  std::vector<std::string_view> entries;
  std::size_t entry = 1;
  std::size_t at = tags.imagej_sizes[0];
  for (std::size_t head = 4; head + 8 <= tags.imagej_sizes[0]; head += 8) {
    const bool wanted = load<std::uint32_t>(bytes + head, big) == type;
    for (auto left = load<std::uint32_t>(bytes + head + 4, big); left > 0; --left) {
      if (entry == tags.imagej_sizes.size() || at + tags.imagej_sizes[entry] > data.size())
        return {};
      if (wanted) entries.push_back(data.substr(at, tags.imagej_sizes[entry]));
      at += tags.imagej_sizes[entry++];
    }
  }
  return entries;
}

/// Returns the first line of each slice's label.
std::vector<std::string> imagej_labels(const TiffTags& tags) {
  const bool big = tags.imagej_metadata.starts_with("IJIJ");
  std::vector<std::string> labels;
  for (const std::string_view entry : imagej_entries(tags, 0x6C61626C)) {  // "labl"
    const std::byte* const bytes = bytes_of(entry).data();
    std::u32string label;
    for (std::size_t at = 0; at + 2 <= entry.size(); at += 2) {
      std::uint32_t code = load<std::uint16_t>(bytes + at, big);
      if (code >> 10U == 0x36 && at + 4 <= entry.size()) {
        code = 0x10000 + ((code & 0x3FFU) << 10U) +
               (load<std::uint16_t>(bytes + (at += 2), big) & 0x3FFU);
      }
      label += static_cast<char32_t>(code);
    }
    labels.push_back(to_utf8(label.substr(0, label.find('\n'))));
  }
  return labels;
}

/// A channel's LUT is 256 reds, greens and blues. It stands for a colour if it leads there from
/// black.
std::vector<std::uint32_t> imagej_colours(const TiffTags& tags) {
  std::vector<std::uint32_t> colours;
  for (const std::string_view table : imagej_entries(tags, 0x6C757473)) {  // "luts"
    const auto colour_at = [&](std::size_t i) {
      std::uint32_t colour = 0;
      for (; i < table.size(); i += 256)
        colour = colour << 8U | static_cast<std::uint8_t>(table[i]);
      return colour;
    };
    colours.push_back(table.size() == 768 && colour_at(0) == 0 ? colour_at(255) : 0);
  }
  return colours;
}

/// Labels are names of channels only if every plane of a channel has the same one.
std::vector<std::string> channel_names(std::vector<std::string> labels, Index channels) {
  if (channels < 2 || std::ssize(labels) < channels) return {};
  for (std::size_t i = channels; i < labels.size(); ++i) {
    if (labels[i] != labels[i % channels]) return {};
  }
  labels.resize(channels);
  return labels;
}

class ImageJ {
 public:
  explicit ImageJ(std::string_view description) {
    for (const std::string_view line : split(description, '\n')) {
      const std::size_t equals = line.find('=');
      if (equals != std::string_view::npos)
        values_[line.substr(0, equals)] = trim(line.substr(equals + 1));
    }
  }

  std::string_view text(std::string_view key, std::string_view otherwise = "") const {
    const auto found = values_.find(key);
    return found == values_.end() ? otherwise : found->second;
  }

  Index count(std::string_view key) const {
    const auto value = to_integer(text(key, "1"));
    if (!value || *value < 1)
      fail(ErrorKind::corrupt, "ImageJ's {}={:.60} is not a count.", key, text(key));
    return *value;
  }

  std::optional<double> positive(std::string_view key) const {
    const double value = std::abs(to_real(text(key)).value_or(0));
    return value > 0 && std::isfinite(value) ? std::optional(value) : std::nullopt;
  }

  /// Makes a spatial dimension. ImageJ gives its origin in pixels, as the index that lies at 0.
  Dimension space(char letter, std::optional<double> scale) const {
    const std::string unit = decode_unit(text(fmt::format("{}unit", letter), text("unit")));
    Dimension dimension{letter, scale, 0, length_unit(unit).value_or("")};
    const double origin = to_real(text(fmt::format("{}origin", letter))).value_or(0);
    const double position = -origin * scale.value_or(1);
    if (origin != 0 && std::isfinite(position)) dimension.translation = position;
    return dimension;
  }

 private:
  std::map<std::string_view, std::string_view> values_;
};

/// Whether the file is one plane that was split off a stack of `images`, and kept its description.
/// A stack that is cut short has a part of a plane after its first.
bool is_split_off(TiffStack& stack, Index images) {
  if (stack.pages.size() > 1 || images == 1 || images > most_planes) return false;
  const TiffPage& page = stack.pages[0];
  if (page.raw_offset < 0) return true;
  const Index bytes = stack.format.plane_bytes();
  const Index rest = File::open(stack.files[0]).size() - page.raw_offset - bytes;
  if (rest / bytes >= images - 1) return false;
  if (std::cmp_greater(page.directory, page.raw_offset)) return true;
  // Padding may follow the plane, and so may a description that was written anew.
  if (rest >= bytes || rest > stack.tags.description_bytes + 16) return false;
  stack.notes.push_back(make_warning(
      "split_off_plane",
      "ImageJ's description speaks of {} planes, but the file holds one, which is read alone.",
      images));
  return true;
}

}  // namespace

bool apply_imagej(TiffStack& stack) {
  if (!stack.tags.description.starts_with("ImageJ=")) return false;
  const ImageJ imagej(stack.tags.description);
  stack.dialect_name = "ImageJ TIFF";
  Index frames = imagej.count("frames");
  Index slices = imagej.count("slices");
  Index channels = imagej.count("channels");
  check_size({1, 1, frames, slices, channels}, 1);
  Index images =
      imagej.text("images").empty() ? frames * slices * channels : imagej.count("images");
  // Channels may be stored as the samples of one page. Only 8-bit RGB can be a channel itself.
  const PageFormat& format = stack.format;
  const bool paged = std::ssize(stack.pages) == frames * slices;
  const bool may_be_rgb = format.interleaved && format.bits == 8;
  if (channels > 1 && channels == format.samples &&
      (may_be_rgb ? paged && stack.pages.size() > 1 : paged || stack.pages.size() == 1)) {
    channels = 1;
    images = frames * slices;
  } else if (paged && channels == 1 && format.samples == 1 && frames * slices > 1) {
    images = frames * slices;
  }
  if (is_split_off(stack, images)) frames = slices = channels = images = 1;
  require_pages(stack, images);
  // A plain stack may state only its number of images.
  const Index pages = std::ssize(stack.pages);
  if (frames * slices * channels == 1) slices = pages;
  if (frames * slices * channels != pages) {
    fail(ErrorKind::corrupt,
         "ImageJ's description has {} frames, {} slices and {} channels, but there are {} planes.",
         frames, slices, channels, pages);
  }

  const bool calibrated = length_unit(decode_unit(imagej.text("unit"))).has_value();
  for (const auto& [dimension, resolution] :
       {std::pair{&stack.x, stack.tags.x_resolution}, {&stack.y, stack.tags.y_resolution}}) {
    const bool stated = resolution > 0 && std::isfinite(resolution) &&
                        (calibrated || stack.tags.resolution_unit <= 1);
    if (stated) *dimension = imagej.space(dimension->letter, seven_digits(1 / resolution));
  }
  // ImageJ leaves out a spacing of 1.
  auto spacing = imagej.positive("spacing");
  if (spacing) stack.z = imagej.space('z', spacing);
  if (!spacing && calibrated) spacing = 1;
  const Dimension time{'t', imagej.positive("finterval"), 0,
                       time_unit(decode_unit(imagej.text("tunit", "s"))).value_or("")};
  stack.outer = {{time, frames}, {imagej.space('z', spacing), slices}, {{'c'}, channels}};
  std::erase_if(stack.outer, [](const PageDimension& outer) { return outer.size == 1; });
  stack.channels = named_channels(channel_names(imagej_labels(stack.tags), channels));
  if (const auto colours = imagej_colours(stack.tags); std::ssize(colours) == channels) {
    stack.channels.resize(channels);
    for (Index c = 0; c < channels; ++c) stack.channels[c].colour = colours[c];
  }
  return true;
}

bool apply_shaped(TiffStack& stack) {
  if (!stack.tags.description.starts_with('{')) return false;
  Json json;
  std::vector<Index> shape;
  try {
    json = Json::parse(stack.tags.description);
    shape = json["shape"].integers("the shape");
  } catch (const Error&) {
    return false;  // Another program wrote this text.
  }
  if (shape.size() > most_dimensions) {
    fail(ErrorKind::unsupported, "its description has {} dimensions, and the limit is {}.",
         shape.size(), most_dimensions);
  }
  std::string letters = json["axes"].string_or("");
  if (letters.size() != shape.size()) letters.assign(shape.size(), '?');

  const std::vector<Index> all = shape;

  // Take the dimensions of one page off the end. Lengths of 1 may stand between them.
  const PageFormat& format = stack.format;
  std::vector<Index> page{format.height, format.width};
  if (format.samples > 1)
    page.insert(format.interleaved ? page.end() : page.begin(), format.samples);
  while (!page.empty() && !shape.empty()) {
    if (shape.back() == page.back()) {
      page.pop_back();
    } else if (shape.back() != 1) {
      return false;
    }
    shape.pop_back();
  }
  if (!page.empty()) return false;

  // The rows and columns of a page are y and x, unless the axes clearly say otherwise.
  std::string named;
  for (const char name : letters) named += letter_of_name(std::string(1, name));
  const auto unique = [&](char letter) {
    return letter != 0 && std::ranges::count(named, letter) == 1;
  };
  const bool turned = format.samples == 1 && all.size() == shape.size() + 2 &&
                      !named.ends_with("yx") && std::ranges::all_of(named, unique);

  std::vector<PageDimension> outer;
  Index count = 1;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] < 1 || shape[i] > (Index{1} << 40) / count) return false;
    count *= shape[i];
    char letter = letter_of_name(letters.substr(i, 1));
    const auto same = [&](const PageDimension& other) { return other.dimension.letter == letter; };
    if (((letter == 'x' || letter == 'y') && !turned) || std::ranges::any_of(outer, same))
      letter = 0;
    outer.push_back({{letter}, shape[i]});
  }
  // One plane split off a stack by another program keeps the description of the whole.
  if (stack.pages.size() == 1 && count > 1 && !json["truncated"].is_true()) return false;
  require_pages(stack, count);
  // More pages than the shape has are further arrays that were appended to the file.
  const Index pages = std::ssize(stack.pages);
  if (pages % count != 0) return false;
  if (pages > count && outer.size() == 1 && outer[0].dimension.letter == 0) {
    stack.notes.push_back(
        make_warning("appended_arrays",
                     "the file holds {} arrays that were appended, and they are read as one stack.",
                     pages / count));
    return false;
  }
  if (pages > count) {
    const bool timed = outer.empty() || named.find('t') != std::string::npos;
    outer.insert(outer.begin(), {{timed ? '\0' : 't'}, pages / count});
  }
  if (turned) {
    stack.y = {named[named.size() - 2]};
    stack.x = {named.back()};
  }
  if (outer.size() + (format.samples > 1 ? 3 : 2) > rank) {
    std::erase_if(outer, [](const PageDimension& dimension) { return dimension.size == 1; });
  }
  stack.outer = std::move(outer);
  return true;
}

}  // namespace voxmill
