// MetaMorph has two formats. In STK all planes follow one directory. MetaSeries has a page for each
// plane, and ImageXpress writes it too.

#include <map>
#include <pugixml.hpp>
#include <set>

#include "base/error.h"
#include "formats/measures.h"
#include "formats/series.h"
#include "formats/tiff/dialect.h"
#include "text/dates.h"
#include "text/unicode.h"
#include "volume/units.h"

namespace voxmill {
namespace {

constexpr int stk_settings_tag = 33628;
constexpr int stk_planes_tag = 33629;
constexpr int stk_wavelengths_tag = 33630;
constexpr int stk_stage_tag = 33631;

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

std::vector<double> read_stk_wavelengths(const TiffStack& stack, const File& file, Index planes) {
  const TiffEntry* const entry = find_entry(stack.tags, stk_wavelengths_tag);
  if (entry == nullptr) return {};
  const std::string list = read_part(file, entry->offset, 8 * std::min(planes, entry->count));
  std::vector<double> wavelengths;
  for (std::size_t at = 0; at < list.size(); at += 8) wavelengths.push_back(fraction_at(list, at));
  return wavelengths;
}

/// The tag holds lists that each follow a key and have an entry for each plane. Key 28 has the
/// stage's x and y in micrometers. Only lists of a fixed size are passed on the way there.
void apply_stk_stage(TiffStack& stack, const File& file) {
  const TiffEntry* const entry = find_entry(stack.tags, stk_stage_tag);
  if (entry == nullptr) return;
  std::map<int, Index> entry_bytes{{29, 16}, {40, 8}, {41, 4}};
  for (Index at = entry->offset;;) {
    const std::string start = read_part(file, at, 18);
    const int key = number_at<std::uint16_t>(start, 0);
    if (key == 28) {
      set_position(stack.x, fraction_at(start, 2), "um");
      set_position(stack.y, fraction_at(start, 10), "um");
    }
    const auto passed = entry_bytes.extract(key);
    if (passed.empty()) return;
    at += 2 + passed.mapped() * std::min(entry->count, file.size());
  }
}

/// Returns when a plane was taken, in seconds since 1970. MetaMorph's days are Julian ones less 1.
double stk_seconds(std::string_view records, std::size_t at) {
  constexpr double day_of_1970 = 2440587;
  return 86400 * (number_at<std::uint32_t>(records, at + 8) - day_of_1970) +
         number_at<std::uint32_t>(records, at + 12) / 1000.0;
}

std::string_view metaseries_property(std::string_view xml, std::string_view name) {
  return text_between(text_between(xml, fmt::format("id=\"{}\"", name), ">"), "value=\"", "\"");
}

/// Returns the text that the value of an attribute stands for, without its entities.
std::string xml_attribute_text(std::string_view value) {
  pugi::xml_document document;
  document.load_string(fmt::format("<a b=\"{}\"/>", decode_text(value)).c_str());
  return document.first_child().first_attribute().value();
}

}  // namespace

void arrange_stk(TiffStack& stack) {
  const File file = File::open(stack.files[0]);
  const std::string unit = apply_stk_calibration(stack, file);
  const TiffEntry* const entry = find_entry(stack.tags, stk_planes_tag);
  const Index planes = entry == nullptr ? 1 : entry->count;
  apply_stk_stage(stack, file);
  if (entry == nullptr) return;
  check_plane_count(planes);
  stack.acquired = date_of_seconds(stk_seconds(read_part(file, entry->offset, 16), 0));
  const std::vector<double> each_wavelength = read_stk_wavelengths(stack, file, planes);
  const Index wavelengths = std::ssize(std::set(each_wavelength.begin(), each_wavelength.end()));
  for (Index c = 0; c < wavelengths && (wavelengths == 1 || wavelengths == planes); ++c)
    stack.channels.push_back({.emission = stated_wavelength(each_wavelength[c])});
  if (planes < 2) return;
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
  const auto distance = [&](Index plane) {
    return std::abs(fraction_at(records, record_bytes * plane));
  };
  // The first or the last plane may have no distance, as it lacks a neighbour.
  const double step = std::max(distance(0), distance(1));
  const double duration = std::round(1000 * (stk_seconds(records, record_bytes * (planes - 1)) -
                                             stk_seconds(records, 0))) /
                          1000;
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
  set_position(stack.x, to_real(metaseries_property(first, "stage-position-x")), "um");
  set_position(stack.y, to_real(metaseries_property(first, "stage-position-y")), "um");
  // A single plane has a height but no spacing.
  stack.z.unit = "micrometer";
  if (const auto z = to_real(metaseries_property(first, "z-position")); z && std::isfinite(*z))
    stack.z.translation = *z;
  stack.acquired = metaseries_property(first, "acquisition-time-local");
  stack.channels = {
      {.name = xml_attribute_text(metaseries_property(first, "_IllumSetting_")),
       .emission = stated_wavelength(to_real(metaseries_property(first, "wavelength")))}};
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
    const auto began = seconds_of_date(stack.acquired);
    const auto ended = seconds_of_date(metaseries_property(last, "acquisition-time-local"));
    if (began && ended) {
      const double milliseconds = std::round(1000 * (*ended - *began));
      set_scale(along, milliseconds / 1000 / static_cast<double>(count - 1), "second");
    }
  } else if (std::abs(*z_second - *z_first - step) < 0.2 * std::abs(step)) {
    along.letter = 'z';
    set_scale(along, std::abs(step), "micrometer");
    if (step > 0) set_position(along, z_first, "um");
  }
}

}  // namespace voxmill
