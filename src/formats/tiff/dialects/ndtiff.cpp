// Micro-Manager and Pycro-Manager write NDTiff. A file beside the TIFFs lists where each plane
// lies, and its place on the axes.

#include <map>

#include "base/error.h"
#include "formats/measures.h"
#include "formats/series.h"
#include "formats/tiff/dialect.h"
#include "formats/tiff/ome_xml.h"
#include "volume/units.h"

namespace voxmill {
namespace {

struct IndexedPlane {
  Shape place{};  ///< The plane's t, c and z.
  TiffPage page;
  Range metadata;  ///< Where its JSON lies in its file.
};

class NdTiffIndex {
 public:
  NdTiffIndex(const Path& path, const TiffStack& scanned) : folder_(path.parent_path()) {
    const File file = File::open(path);
    if (file.size() > most_xml_bytes) {
      fail(ErrorKind::unsupported, "its index has {}, and the limit is {}.",
           format_bytes(file.size()), format_bytes(most_xml_bytes));
    }
    const std::string content = file.read_start(most_xml_bytes);
    rest_ = content;
    // The index of an acquisition that was cut short ends in zeros.
    for (Index count = 1; number_at<std::uint32_t>(rest_, 0) != 0; ++count) {
      check_plane_count(count);
      add_entry(scanned);
    }
    rest_ = {};
    if (images.empty()) fail(ErrorKind::corrupt, "its index lists no plane.");
  }

  /// Each combination of the other axes, such as a stage position, is an image.
  std::vector<std::vector<IndexedPlane>> images;
  std::vector<Path> files;
  /// The index of each label along t, c and z, where the labels are words.
  std::array<std::map<std::string, Index>, 3> labels;
  Range channels{std::numeric_limits<Index>::max(), std::numeric_limits<Index>::min()};

 private:
  std::string_view take(std::size_t size) {
    if (size > rest_.size()) fail(ErrorKind::corrupt, "its index is truncated.");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  std::string_view take_text() { return take(number_at<std::uint32_t>(take(4), 0)); }

  std::int32_t find_file(std::string_view name) {
    const auto [known, added] =
        file_numbers_.try_emplace(std::string(name), static_cast<std::int32_t>(files.size()));
    if (!added) return known->second;
    if (name.find('/') != std::string_view::npos || !is_file(folder_ / name))
      fail(ErrorKind::not_found, "some planes are in {:.200}, which is missing. Restore it.", name);
    file_sizes_.push_back(File::open(files.emplace_back(folder_ / name)).size());
    return known->second;
  }

  void add_entry(const TiffStack& scanned) {
    const Json axes = Json::parse(take_text());
    IndexedPlane plane{.page = scanned.pages[0]};
    plane.page.file = find_file(take_text());
    // The entry ends with the offset, width, height, type and compression, and three numbers for
    // the metadata.
    const std::string_view numbers = take(32);
    plane.page.raw_offset = number_at<std::uint32_t>(numbers, 0);
    const Index about = number_at<std::uint32_t>(numbers, 20);
    plane.metadata = {about, about + number_at<std::uint32_t>(numbers, 24)};
    const auto type = number_at<std::uint32_t>(numbers, 12);
    const PageFormat& format = scanned.format;
    if (number_at<std::uint32_t>(numbers, 4) != format.width ||
        number_at<std::uint32_t>(numbers, 8) != format.height ||
        number_at<std::uint32_t>(numbers, 16) != 0 ||
        (type == 0 ? 1 : (type == 2 ? 3 : 2)) != format.samples * item_size(format.dtype)) {
      fail({ErrorKind::unsupported, "variant_not_read"},
           "its index lists a plane that is compressed, or is not {}.", format.describe());
    }
    if (plane.page.raw_offset + format.plane_bytes() > file_sizes_[plane.page.file])
      plane.page = missing_page;

    constexpr std::array<std::string_view, 3> names{"time", "channel", "z"};
    std::map<std::string, std::string> others;
    for (const auto& [name, value] : axes.object("a plane's place in the index")) {
      const auto axis = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
      if (axis == names.size()) {
        others[name] = value.dump();
      } else if (value.is_string()) {
        auto& known = labels.at(axis);
        plane.place[axis] = known.try_emplace(value.string(name), std::ssize(known)).first->second;
      } else {
        constexpr Index farthest = Index{1} << 31;
        plane.place[axis] = std::clamp(value.integer(name), -farthest, farthest);
      }
    }
    channels = {std::min(channels.begin, plane.place[axis_c]),
                std::max(channels.end, plane.place[axis_c] + 1)};
    const auto [image, added] = image_numbers_.try_emplace(std::move(others), images.size());
    if (added) images.emplace_back();
    images[image->second].push_back(plane);
  }

  Path folder_;
  std::string_view rest_;
  std::vector<Index> file_sizes_;
  std::map<std::string, std::int32_t> file_numbers_;
  std::map<std::map<std::string, std::string>, std::size_t> image_numbers_;
};

/// Reads the settings of the acquisition. Their length follows a marker, which version 3 has moved.
Json read_ndtiff_summary(const Path& path) {
  const File file = File::open(path);
  const std::string head = file.read_start(28);
  const Index at = number_at<std::uint32_t>(head, 16) == 2355492 ? 20 : 24;
  const Index size = std::min<Index>(number_at<std::uint32_t>(head, at), 16 * mebibyte);
  return Json::parse(read_part(file, at + 4, size));
}

/// Parses JSON that only adds to an image, so that damage to it does not keep the voxels from being
/// read. It returns null then.
Json parse_optional_json(const Path& path, Range bytes) {
  try {
    return Json::parse(
        read_part(File::open(path), bytes.begin, std::min(bytes.size(), 16 * mebibyte)));
  } catch (const Error& error) {
    if (!is_fault_of_input(error)) throw;
    return {};
  }
}

Json metadata_of(const NdTiffIndex& index, const IndexedPlane& plane) {
  if (plane.page.is_missing() || plane.metadata.size() == 0) return {};
  return parse_optional_json(index.files[plane.page.file], plane.metadata);
}

/// Returns the value of the first of the keys that has a number.
std::optional<double> first_number(const Json& object,
                                   std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (object[key].is_number()) return object[key].real(key);
  }
  return std::nullopt;
}

/// Channels that the index counts have their names in their planes' metadata. The viewer's
/// settings have a colour for each name.
std::vector<Channel> read_ndtiff_channels(const NdTiffIndex& index, const Path& folder) {
  constexpr Index most_described = 4096;
  if (index.channels.size() > most_described) return {};
  std::vector<Channel> channels(index.channels.size());
  std::vector<bool> seen(channels.size());
  for (const IndexedPlane& plane : index.images[0]) {
    const Index c = plane.place[axis_c] - index.channels.begin;
    if (seen[c] || !index.labels[axis_c].empty()) continue;
    seen[c] = true;
    channels[c].name = metadata_of(index, plane)["Channel"].string_or("");
  }
  for (const auto& [name, c] : index.labels[axis_c]) channels[c - index.channels.begin].name = name;
  const Json shown = parse_optional_json(folder / "display_settings.txt", {0, mebibyte});
  for (Channel& channel : channels) {
    if (const Json& colour = shown[channel.name]["Color"];
        colour.is_number() && std::abs(colour.real("")) < 0x1p32)
      channel.colour = static_cast<std::uint32_t>(static_cast<Index>(colour.real(""))) & 0xFFFFFFU;
  }
  return channels;
}

/// Micro-Manager's position of the stage is that of the field's centre.
void centre_field_at(Dimension& dimension, Index size, std::optional<double> micrometers) {
  if (!micrometers || !dimension.scale) return;
  const double half = static_cast<double>(size - 1) / 2 * *dimension.scale;
  const double ratio = length_ratio(dimension.unit, "um").value_or(1);
  set_position(dimension, *micrometers - half * ratio, "um");
}

/// Takes the stage's position, and the time step unless it is known, from the planes' metadata.
void apply_plane_metadata(TiffStack& stack, Dimension& time, const NdTiffIndex& index,
                          Index image) {
  const std::vector<IndexedPlane>& planes = index.images[image];
  const IndexedPlane& first = *std::ranges::min_element(planes, {}, &IndexedPlane::place);
  const Json about = metadata_of(index, first);
  centre_field_at(stack.x, stack.format.width,
                  first_number(about, {"XPosition_um_Intended", "XPositionUm"}));
  centre_field_at(stack.y, stack.format.height,
                  first_number(about, {"YPosition_um_Intended", "YPositionUm"}));
  set_position(stack.z, first_number(about, {"ZPosition_um_Intended", "ZPositionUm"}), "um");
  const IndexedPlane* last = &first;
  for (const IndexedPlane& plane : planes) {
    if (plane.place[axis_c] == first.place[axis_c] && plane.place[axis_z] == first.place[axis_z] &&
        plane.place[axis_t] > last->place[axis_t])
      last = &plane;
  }
  if (time.scale || last == &first) return;
  const auto began = first_number(about, {"ElapsedTime-ms"});
  const auto ended = first_number(metadata_of(index, *last), {"ElapsedTime-ms"});
  const auto steps = static_cast<double>(last->place[axis_t] - first.place[axis_t]);
  if (began && ended) set_scale(time, (*ended - *began) / 1000 / steps, "second");
}

TiffStack place_indexed_planes(TiffStack stack, const NdTiffIndex& index, Index image,
                               Dimension time) {
  apply_plane_metadata(stack, time, index, image);
  const std::vector<IndexedPlane>& planes = index.images[image];
  Box box = Grid{}.box({}).with(axis_c, index.channels);
  for (const int axis : {axis_t, axis_z}) {
    const auto along = [axis](const IndexedPlane& plane) { return plane.place[axis]; };
    const auto [first, last] = std::ranges::minmax(planes, {}, along);
    box = box.with(axis, {along(first), along(last) + 1});
  }
  check_size(box.shape(), 1);
  check_missing_planes(std::ssize(planes), box.size());
  stack.pages.assign(box.size(), missing_page);
  for (const IndexedPlane& plane : planes) stack.pages[box.offset(plane.place)] = plane.page;
  set_outer(
      stack,
      {{time, box.extent(axis_t)}, {{'c'}, box.extent(axis_c)}, {stack.z, box.extent(axis_z)}});
  return stack;
}

}  // namespace

void arrange_ndtiff(TiffStack& stack) {
  const Path path = stack.files[0].parent_path() / "NDTiff.index";
  if (!is_file(path) || stack.pages[0].raw_offset < 0)
    return doubt_pages(stack, "NDTiff.index, which says so, is not beside it");
  const auto index = std::make_shared<const NdTiffIndex>(path, stack);
  if (std::ranges::count(index->files, stack.files[0]) == 0)
    return doubt_pages(stack, "the NDTiff.index beside it is that of other files");
  const Json summary = read_ndtiff_summary(stack.files[0]);
  const auto setting = [&](std::string_view key) {
    return summary[key].is_number() ? std::abs(summary[key].real(key)) : 0.0;
  };
  set_scale(stack.x, setting("PixelSize_um"), "micrometer");
  set_scale(stack.y, setting("PixelSize_um"), "micrometer");
  set_scale(stack.z, setting("z-step_um"), "micrometer");
  Dimension time{'t'};
  set_scale(time, setting("Interval_ms") / 1000, "second");
  stack.channels = read_ndtiff_channels(*index, path.parent_path());
  stack.acquired = summary["DateAndTime"].string_or(summary["StartTime"].string_or(""));
  stack.files = index->files;
  stack.metadata_file = path;
  stack.files_from_metadata = true;
  stack.pages.clear();
  set_images(stack, std::ssize(index->images), [index, model = stack, time](Index image) {
    return place_indexed_planes(model, *index, image, time);
  });
}

}  // namespace voxmill
