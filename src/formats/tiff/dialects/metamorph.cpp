// MetaMorph has two formats. In STK all planes follow one directory. MetaSeries has a page for each
// plane, and ImageXpress writes it too.

#include <set>

#include "base/error.h"
#include "formats/tiff/dialect.h"
#include "text/unicode.h"
#include "volume/units.h"

namespace voxmill {
namespace {

constexpr int stk_settings_tag = 33628;
constexpr int stk_planes_tag = 33629;
constexpr int stk_wavelengths_tag = 33630;

double fraction_at(std::string_view bytes, std::size_t at) {
  const auto below = number_at<std::int32_t>(bytes, at + 4);
  return below == 0 ? 0 : static_cast<double>(number_at<std::int32_t>(bytes, at)) / below;
}

/// The settings are pairs of a key and either a value or its offset. Returns the unit, if any.
std::string apply_stk_calibration(TiffStack& stack, const File& file) {
  constexpr int long_type = 4;
  const TiffEntry* const entry = find_entry(stack.tags, stk_settings_tag);
  if (entry == nullptr || entry->type != long_type) return "";
  const std::string pairs = read_part(file, entry->offset, 8 * std::min<Index>(entry->count, 4096));
  const auto setting = [&](std::uint32_t key) -> Index {
    for (std::size_t at = 0; at < pairs.size(); at += 8) {
      if (number_at<std::uint32_t>(pairs, at) == key)
        return number_at<std::uint32_t>(pairs, at + 4);
    }
    return 0;
  };
  // Key 3 turns the calibration on, 4 and 5 hold the width and height, and 6 holds the unit.
  if (setting(3) == 0 || setting(4) == 0 || setting(5) == 0 || setting(6) == 0) return "";
  const std::string stored = read_part(file, setting(6), 64);
  const std::string name =
      stored.substr(std::min<std::size_t>(4, stored.size()), number_at<std::uint32_t>(stored, 0));
  const auto unit = length_unit(decode_text(name.substr(0, name.find('\0'))));
  if (!unit) return "";
  set_scale(stack.x, fraction_at(read_part(file, setting(4), 8), 0), *unit);
  set_scale(stack.y, fraction_at(read_part(file, setting(5), 8), 0), *unit);
  return *unit;
}

Index count_stk_wavelengths(const TiffStack& stack, const File& file, Index planes) {
  const TiffEntry* const entry = find_entry(stack.tags, stk_wavelengths_tag);
  if (entry == nullptr) return 1;
  const std::string list = read_part(file, entry->offset, 8 * std::min(planes, entry->count));
  std::set<double> wavelengths;
  for (std::size_t at = 0; at < list.size(); at += 8) wavelengths.insert(fraction_at(list, at));
  return std::ssize(wavelengths);
}

std::string_view metaseries_property(std::string_view xml, std::string_view name) {
  return text_between(text_between(xml, fmt::format("id=\"{}\"", name), ">"), "value=\"", "\"");
}

/// Takes over the stage's position, which is in micrometers, and the name of the illumination.
void apply_metaseries_stage(TiffStack& stack) {
  const std::string_view xml = stack.tags.description;
  stack.z.unit = "micrometer";
  for (const auto& [dimension, key] : {std::pair{&stack.x, "stage-position-x"},
                                       {&stack.y, "stage-position-y"},
                                       {&stack.z, "z-position"}}) {
    const auto position = to_real(metaseries_property(xml, key));
    const auto ratio = length_ratio("micrometer", dimension->unit);
    if (position && ratio && std::isfinite(*position * *ratio))
      dimension->translation = *position * *ratio;
  }
  const std::string light = decode_text(metaseries_property(xml, "_IllumSetting_"));
  if (stack.pages.size() == 1 && !light.empty() && light.find('&') == std::string::npos)
    stack.channels = named_channels({light});
}

}  // namespace

void arrange_stk(TiffStack& stack) {
  const File file = File::open(stack.files[0]);
  const std::string unit = apply_stk_calibration(stack, file);
  const TiffEntry* const entry = find_entry(stack.tags, stk_planes_tag);
  const Index planes = entry == nullptr ? 1 : entry->count;
  if (entry == nullptr || planes < 2) return;
  if (stack.pages.size() == 1 && stack.pages[0].raw_offset < 0)
    fail({ErrorKind::unsupported, "variant_not_read"},
         "its {} planes are compressed, which is not read.", planes);
  require_pages(stack, planes);
  if (std::ssize(stack.pages) != planes) {
    fail(ErrorKind::corrupt, "it has {} pages, and describes {} planes.", stack.pages.size(),
         planes);
  }

  // Each plane's record holds the distance to the next plane, and the day and millisecond at which
  // it was taken.
  constexpr Index record_bytes = 24;
  const std::string records = read_part(file, entry->offset, record_bytes * planes);
  if (std::ssize(records) < record_bytes * planes)
    fail(ErrorKind::corrupt, "the file is truncated within the list of its planes.");
  const auto seconds = [&](Index plane) {
    return 86400.0 * number_at<std::uint32_t>(records, record_bytes * plane + 8) +
           number_at<std::uint32_t>(records, record_bytes * plane + 12) / 1000.0;
  };
  const auto distance = [&](Index plane) {
    return std::abs(fraction_at(records, record_bytes * plane));
  };
  // The first or the last plane may have no distance, as it lacks a neighbour.
  const double step = std::max(distance(0), distance(1));
  const double duration = seconds(planes - 1) - seconds(0);
  const Index wavelengths = count_stk_wavelengths(stack, file, planes);
  Dimension along;
  if (wavelengths == planes) {
    along.letter = 'c';
  } else if (wavelengths > 1) {
    doubt_pages(stack, "they mix several wavelengths");
  } else if (step > 0) {
    along.letter = 'z';
    set_scale(along, step, unit);
  } else if (duration > 0) {
    along.letter = 't';
    set_scale(along, duration / static_cast<double>(planes - 1), "second");
  }
  stack.outer = {{along, planes}};
}

void arrange_metaseries(TiffStack& stack) {
  const std::string_view first = stack.tags.description;
  const auto unit =
      length_unit(decode_text(metaseries_property(first, "spatial-calibration-units")));
  const bool calibrated = metaseries_property(first, "spatial-calibration-state") != "off";
  if (unit && calibrated) {
    set_scale(stack.x, to_real(metaseries_property(first, "spatial-calibration-x")), *unit);
    set_scale(stack.y, to_real(metaseries_property(first, "spatial-calibration-y")), *unit);
  }
  apply_metaseries_stage(stack);
  const std::size_t count = stack.pages.size();
  if (count < 2) return;
  const std::string second = description_of(stack, 1);
  const std::string last = description_of(stack, count - 1);
  for (const std::string_view key : {"_IllumSetting_", "wavelength"}) {
    for (const std::string* const other : {&second, &last}) {
      const std::string_view value = metaseries_property(*other, key);
      if (!value.empty() && value != metaseries_property(first, key))
        return doubt_pages(stack, "they mix several wavelengths");
    }
  }
  // The stage's height is in micrometers.
  const auto z_first = to_real(metaseries_property(first, "z-position"));
  const auto z_second = to_real(metaseries_property(second, "z-position"));
  const auto z_last = to_real(metaseries_property(last, "z-position"));
  if (!z_first || !z_second || !z_last) return;
  const double step = (*z_last - *z_first) / static_cast<double>(count - 1);
  Dimension& along = stack.outer[0].dimension;
  if (step == 0 && *z_second == *z_first) {
    along.letter = 't';
  } else if (std::abs(*z_second - *z_first - step) < 0.2 * std::abs(step)) {
    along.letter = 'z';
    set_scale(along, std::abs(step), "micrometer");
  }
}

}  // namespace voxmill
