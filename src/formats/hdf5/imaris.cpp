#include "formats/hdf5/imaris.h"

#include "base/error.h"
#include "formats/choices.h"
#include "formats/hdf5/views.h"
#include "formats/measures.h"
#include "text/dates.h"
#include "text/unicode.h"

namespace voxmill {
namespace {

/// Imaris stores a text as a list of its characters. It is empty where the group is missing, or
/// Imaris says that nobody has set it.
std::string imaris_text(const std::optional<hdf5::Object>& group, const std::string& name) {
  if (!group) return "";
  const std::string stored = fmt::to_string(fmt::join(group->text_list_attribute(name), ""));
  return trim(stored) == "(name not specified)" ? "" : decode_text(trim(stored));
}

/// Returns the numbers in a text such as "1.000 0.500 0.000", "488 nm" or "500-550".
std::vector<double> imaris_numbers(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c != '.' && (c < '0' || c > '9'); }, ' ');
  std::vector<double> numbers;
  for (const std::string_view word : split(text, ' ')) {
    if (const auto number = to_real(word)) numbers.push_back(*number);
  }
  return numbers;
}

Channel read_imaris_channel(const std::optional<hdf5::Object>& about) {
  const auto wavelength = [&](const std::string& name) -> std::optional<double> {
    const std::string text = imaris_text(about, name);
    const std::vector<double> numbers = imaris_numbers(text);
    if (numbers.empty() || text.starts_with('-')) return std::nullopt;
    // A band is given by its two ends.
    const bool is_band = numbers.size() == 2 && text.find('-') != std::string::npos;
    return stated_wavelength(is_band ? (numbers[0] + numbers[1]) / 2 : numbers[0]);
  };
  Channel channel{.name = imaris_text(about, "Name"),
                  .excitation = wavelength("LSMExcitationWavelength"),
                  .emission = wavelength("LSMEmissionWavelength")};
  if (const auto parts = imaris_numbers(imaris_text(about, "Color")); parts.size() == 3) {
    std::uint32_t colour = 0;
    for (const double part : parts)
      colour = colour << 8U | static_cast<std::uint32_t>(std::lround(255 * std::min(part, 1.0)));
    channel.colour = colour;
  }
  return channel;
}

/// One image of a file. `suffix` is the number after the names of its two groups, if it has one.
class ImarisImage {
 public:
  ImarisImage(const hdf5::Object& root, std::string_view suffix)
      : voxels_(root.at(fmt::format("DataSet{}", suffix))),
        descriptions_(find_member(root, {fmt::format("DataSetInfo{}", suffix)})),
        about_(description("Image")) {}

  Index count_levels() const {
    Index count = 0;
    while (find_member(voxels_, {level_name(count)})) ++count;
    return count;
  }

  /// Returns the times and the channels up to the last that has a group.
  std::pair<Range, Range> all_views(Index level) const {
    const hdf5::Object group = voxels_.at(level_name(level));
    Index times = 1;
    Index channels = 1;
    for (const Index t : numbered_members(group, "TimePoint ")) {
      times = t + 1;
      const auto time = find_member(group, {fmt::format("TimePoint {}", t)});
      const auto own = time ? numbered_members(*time, "Channel ") : std::vector<Index>();
      if (!own.empty()) channels = std::max(channels, own.back() + 1);
    }
    check_view_count(times, channels);
    return {{0, times}, {0, channels}};
  }

  StoredImage open(Index level, Range times, Range channels) const {
    std::vector<StoredView> views;
    for (Index t = times.begin; t < times.end; ++t) {
      for (Index c = channels.begin; c < channels.end; ++c) views.push_back(view(level, t, c));
    }
    StoredImage image = stack_views("Imaris", std::move(views), channels.size());
    apply_extent(image.dimensions, image.source->layout().shape);
    const auto clock = description("TimeInfo");
    // The times are counted from 1 here.
    const auto date_of = [&](Index t) {
      return imaris_text(clock, fmt::format("TimePoint{}", t + 1));
    };
    const auto began = seconds_of_date(date_of(times.begin));
    const auto ended = seconds_of_date(date_of(times.end - 1));
    if (times.size() > 1 && began && ended) {
      const double milliseconds = std::round(1000 * (*ended - *began));
      set_spacing(image.dimensions[0], milliseconds / 1000 / static_cast<double>(times.size() - 1),
                  "s");
    }
    image.acquired = iso_date(imaris_text(about_, "RecordingDate"));
    if (image.acquired.empty()) image.acquired = date_of(0);
    image.image_name = imaris_text(about_, "Name");
    for (Index c = channels.begin; c < channels.end; ++c)
      image.channels.push_back(read_imaris_channel(description(fmt::format("Channel {}", c))));
    drop_unchosen_colours(image.channels);
    return image;
  }

  /// Describes a level of `image` by its first view. Without that view the level has no shape.
  StoredLevel describe_level(const StoredImage& image, Index level) const {
    StoredLevel stored{fmt::to_string(level)};
    const StoredView first = view(level, 0, 0);
    if (!first.source) return stored;
    Shape shape = image.source->layout().shape;
    for (const int axis : spatial_axes) shape[axis] = first.shape[axis];
    stored.dimensions = image.dimensions;
    stored.shape.assign(shape.begin(), shape.end());
    stored.shape.erase(stored.shape.begin(), stored.shape.end() - std::ssize(image.dimensions));
    apply_extent(stored.dimensions, shape);
    return stored;
  }

 private:
  static std::string level_name(Index level) { return fmt::format("ResolutionLevel {}", level); }

  std::optional<hdf5::Object> description(std::string_view name) const {
    return descriptions_ ? find_member(*descriptions_, {name}) : std::nullopt;
  }

  StoredView view(Index level, Index t, Index c) const {
    const auto group = find_member(
        voxels_, {level_name(level), fmt::format("TimePoint {}", t), fmt::format("Channel {}", c)});
    const auto data = group ? find_member(*group, {"Data"}) : std::nullopt;
    if (!data) return {};
    StoredView own = open_view(*data);
    for (const int axis : spatial_axes) {
      const std::string letter(1, "ZYX"[axis - axis_z]);
      auto length = to_integer(imaris_text(group, "ImageSize" + letter));
      if (!length && level == 0) length = to_integer(imaris_text(about_, letter));
      if (!length || *length < 1 || *length > own.shape[axis]) {
        fail(ErrorKind::corrupt,
             "the Imaris attribute ImageSize{} of {} is missing, or past the data.", letter,
             own.path);
      }
      own.shape[axis] = *length;
    }
    return own;
  }

  /// At every level, the extent runs from the outer face of the first voxel to that of the last.
  void apply_extent(std::vector<Dimension>& dimensions, const Shape& shape) const {
    const std::string unit = imaris_text(about_, "Unit");
    for (int i = 0; i < 3; ++i) {
      const double low = to_real(imaris_text(about_, fmt::format("ExtMin{}", i))).value_or(0);
      const double high = to_real(imaris_text(about_, fmt::format("ExtMax{}", i))).value_or(low);
      Dimension& dimension = dimensions[dimensions.size() - 1 - i];
      set_spacing(dimension, (high - low) / static_cast<double>(shape.at(axis_x - i)),
                  unit.empty() ? "um" : unit);
      if (dimension.scale) dimension.translation = low + *dimension.scale / 2;
    }
  }

  hdf5::Object voxels_;
  std::optional<hdf5::Object> descriptions_;
  std::optional<hdf5::Object> about_;
};

std::string imaris_suffix(Index image) {
  return image == 0 ? "" : fmt::to_string(image);
}

}  // namespace

Index count_imaris_images(const hdf5::Object& root) {
  Index count = 0;
  while (find_member(root, {"DataSet" + imaris_suffix(count), "ResolutionLevel 0"})) ++count;
  return count;
}

StoredImage open_imaris(const Path& file, Index image, int level) {
  const ImarisImage stored(hdf5::Object::root(file), imaris_suffix(image));
  const Index levels = stored.count_levels();
  require_level(level, levels);
  const auto [times, channels] = stored.all_views(0);
  StoredImage opened = stored.open(level, times, channels);
  for (Index k = 0; k < levels; ++k) opened.levels.push_back(stored.describe_level(opened, k));
  return opened;
}

std::optional<StoredImage> open_imaris_view(const hdf5::Object& root,
                                            const std::vector<std::string_view>& steps) {
  constexpr std::string_view first = "DataSet";
  if (steps.size() != 5 || !steps[0].starts_with(first) || steps[4] != "Data") return std::nullopt;
  const auto level = number_after("ResolutionLevel ", steps[1]);
  const auto t = number_after("TimePoint ", steps[2]);
  const auto c = number_after("Channel ", steps[3]);
  if (!level || !t || !c) return std::nullopt;
  return ImarisImage(root, steps[0].substr(first.size())).open(*level, {*t, *t + 1}, {*c, *c + 1});
}

}  // namespace voxmill
