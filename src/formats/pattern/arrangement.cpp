#include "formats/pattern/arrangement.h"

#include <map>
#include <set>

#include "base/error.h"
#include "base/fingerprint.h"
#include "formats/address.h"
#include "formats/name_grid.h"
#include "formats/ome_zarr/plate.h"
#include "formats/pattern/fitting_files.h"
#include "formats/series.h"

namespace voxmill {
namespace {

using NumberedTexts = std::map<Index, std::string>;

/// More places than this mean a wrong pattern, and not some lost files.
Index most_places_for(Index files) {
  return 16 * files + 1024;
}

[[noreturn]] void refuse_sparse(Index files, std::string_view cause) {
  fail({ErrorKind::mismatch, "too_many_missing", "pattern"},
       "{}, but there are only {}. Check that the pattern's parts stand for the right texts.",
       cause, counted(files, "file"));
}

/// Gives places to the numbers that are missing from an even count. Of an uneven one it warns.
/// Returns the step of an even count.
std::optional<Index> complete_count(NumberedTexts& values, int axis, bool is_clock_time,
                                    Index files, std::vector<Remark>& notes) {
  if (values.size() < 2) return std::nullopt;
  std::vector<Path> numbers;
  std::set<Index> steps;
  for (auto at = values.begin(); at != values.end(); ++at) {
    numbers.emplace_back(fmt::to_string(at->first));
    if (at != values.begin()) steps.insert(at->first - std::prev(at)->first);
  }
  const Index step = *steps.begin();
  if (steps.size() == 1) return step;
  const auto [first, first_text] = *values.begin();
  const auto [last, last_text] = *values.rbegin();
  if (is_clock_time || find_missing_number(numbers).empty()) {
    notes.push_back(make_warning(
        "uneven_names", "{{{}}} goes from {} to {} in uneven steps, and the axis has even ones.",
        axis_names[axis], first_text, last_text));
    return std::nullopt;
  }
  if ((last - first) / step > most_places_for(files))
    refuse_sparse(files, fmt::format("{{{}}} counts from {} to {}", axis_names[axis], first, last));
  for (Index value = first; value < last; value += step)
    values.try_emplace(value, fmt::format("{:0{}}", value, first_text.size()));
  return step;
}

/// A channel such as "1_thumb" or "1 (2)" beside "1" is a thumbnail or a copy of that.
void refuse_derived_channel(const FittingFile& file, const std::set<std::string>& channels) {
  const std::string& text = file.place.texts[axis_c];
  const std::size_t end = text.find_first_not_of("0123456789");
  const bool extends_number = end != 0 && end != std::string::npos &&
                              std::string_view(" _").find(text[end]) != std::string_view::npos &&
                              channels.contains(text.substr(0, end));
  if (!extends_number && to_lower(text).find("_thumb") == std::string::npos) return;
  fail({ErrorKind::mismatch, "name_fits_no_pattern", "ignore"},
       "{} does not fit the pattern, as '{}' is no channel. {}", file.name, text,
       advise_ignoring(file.name));
}

/// ImageXpress counts its planes from 1, and exports their projections as if they were plane 0.
void refuse_projection(const FittingFile& file) {
  if (file.place.z != 0 || ("/" + file.name).find("/ZStep_0/") == std::string::npos) return;
  fail({ErrorKind::mismatch, "projection_among_planes", "ignore"},
       "{} is no plane, as ImageXpress keeps the projections in ZStep_0. To leave them out, pass "
       "`ignore=ZStep_0`.",
       file.name);
}

/// {c} takes any text, and so also a count that the pattern has no part for.
void warn_of_counting_channels(Arrangement& arrangement) {
  const std::vector<std::string>& channels = arrangement.texts[axis_c];
  const auto pair = std::ranges::adjacent_find(channels, count_after_one_word);
  if (pair == channels.end()) return;
  arrangement.notes.push_back(make_warning(
      "channels_count_on",
      "'{}' and '{}' are read as two channels. If their numbers count planes, times or "
      "fields, add {{z}}, {{t}} or {{field}} to the pattern.",
      pair[0], pair[1]));
}

/// Sets the counts and texts of the axes, and returns each file's cell.
std::vector<Index> lay_out_axes(Arrangement& arrangement, const std::vector<FittingFile>& files) {
  NumberedTexts times;
  NumberedTexts planes;
  std::set<std::string> words;
  const bool is_clock_time = files[0].place.is_clock_time;
  for (const auto& [name, place] : files) {
    if (place.is_clock_time != is_clock_time) {
      fail({ErrorKind::mismatch, "name_fits_no_pattern", "ignore"},
           "{} and {} give the time in different ways. {}", name, files[0].name,
           advise_ignoring(name));
    }
    times.try_emplace(place.t, place.texts[axis_t]);
    planes.try_emplace(place.z, place.texts[axis_z]);
    words.insert(place.texts[axis_c]);
  }
  for (const FittingFile& file : files) {
    refuse_derived_channel(file, words);
    if (planes.size() > 1) refuse_projection(file);
  }
  const Index count = std::ssize(files);
  const auto step = complete_count(times, axis_t, is_clock_time, count, arrangement.notes);
  if (step && is_clock_time) arrangement.time_step = static_cast<double>(*step);
  complete_count(planes, axis_z, false, count, arrangement.notes);

  const auto number = [&](int axis, const NumberedTexts& values) {
    std::map<Index, Index> indices;
    for (const auto& [value, text] : values) {
      indices[value] = std::ssize(arrangement.texts.at(axis));
      arrangement.texts.at(axis).push_back(text);
    }
    return indices;
  };
  const std::map<Index, Index> t_of = number(axis_t, times);
  const std::map<Index, Index> z_of = number(axis_z, planes);
  std::vector<std::string> sorted(words.begin(), words.end());
  std::ranges::stable_sort(sorted, [](const std::string& a, const std::string& b) {
    return natural_less(to_lower(a), to_lower(b));
  });
  std::map<std::string, Index> c_of;
  std::vector<std::string>& channels = arrangement.texts[axis_c];
  for (const std::string& word : sorted) {
    // "01" is the same channel as "1".
    if (channels.empty() || !to_integer(word) || to_integer(word) != to_integer(channels.back()))
      channels.push_back(word);
    c_of[word] = std::ssize(channels) - 1;
  }
  warn_of_counting_channels(arrangement);
  double places = 1;
  for (const int axis : {axis_t, axis_c, axis_z}) {
    arrangement.counts.at(axis) = std::ssize(arrangement.texts.at(axis));
    places *= static_cast<double>(arrangement.counts.at(axis));
  }
  if (places > static_cast<double>(most_places_for(count))) {
    refuse_sparse(count, fmt::format("the names make {}, {} and {}",
                                     counted(arrangement.counts[axis_t], "time point"),
                                     counted(arrangement.counts[axis_c], "channel"),
                                     counted(arrangement.counts[axis_z], "plane")));
  }
  std::vector<Index> cells;
  for (const auto& [name, place] : files) {
    cells.push_back(
        Box::of(arrangement.counts)
            .offset({t_of.at(place.t), c_of.at(place.texts[axis_c]), z_of.at(place.z)}));
  }
  return cells;
}

void refuse_shared_place(const Arrangement::Image& image) {
  const auto twin = std::ranges::adjacent_find(image.files, {}, &Arrangement::File::cell);
  if (twin == image.files.end()) return;
  fail({ErrorKind::mismatch, "two_files_for_one_place"},
       "{} and {} have the same place by the pattern. {}", twin[0].name, twin[1].name,
       advise_ignoring(twin[1].name, twin[0].name));
}

/// Groups the files by well and field. A field has the same key in all wells, even if one lacks
/// those before it. But if the fields are counted through the whole plate, each well starts at 0.
void group_into_images(Arrangement& arrangement, std::vector<FittingFile> files) {
  const std::vector<Index> cells = lay_out_axes(arrangement, files);
  std::map<std::array<Index, 3>, std::vector<Arrangement::File>> groups;
  std::map<Index, Index> key_of_field;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const NamedPlace& place = files[i].place;
    groups[{place.row, place.column, place.field}].push_back({std::move(files[i].name), cells[i]});
    key_of_field[place.field] = 0;
  }
  const Index places = product(arrangement.counts);
  if (places * std::ssize(groups) > most_places_for(std::ssize(files))) {
    refuse_sparse(std::ssize(files),
                  fmt::format("the names make {} of {} each", counted(std::ssize(groups), "image"),
                              counted(places, "place")));
  }
  for (Index key = 0; auto& entry : key_of_field) entry.second = key++;
  const bool is_counted_through = key_of_field.size() == groups.size();
  std::map<std::string, Index> fields_of_well;
  for (auto& [place, own] : groups) {
    const auto [row, column, field] = place;
    const std::string well = row == 0 ? "" : fmt::format("{}/{}", row_name(row), column);
    const Index key = is_counted_through ? fields_of_well[well]++ : key_of_field[field];
    std::string title = row == 0 ? "" : fmt::format("{}{} ", row_name(row), column);
    if (arrangement.pattern.has(NamePart::field)) title += fmt::format("field {}", field);
    std::ranges::stable_sort(own, {}, &Arrangement::File::cell);
    arrangement.images.push_back(
        {join_key(well, fmt::to_string(key)), std::string(trim(title)), std::move(own)});
    refuse_shared_place(arrangement.images.back());
  }
  if (groups.begin()->first[0] > 0) {
    arrangement.kind = "plate";
  } else if (groups.size() > 1) {
    arrangement.kind = "series";
  }
}

void choose_part(Arrangement& arrangement, std::string_view part) {
  std::vector<Arrangement::Image>& images = arrangement.images;
  const std::string first = images.front().key;
  const std::string last = images.back().key;
  const bool is_well = arrangement.kind == "plate" && std::ranges::count(part, '/') == 1;
  std::erase_if(images, [&](const Arrangement::Image& image) {
    return (is_well ? Path(image.key).parent_path().native() : image.key) != part;
  });
  if (images.empty()) {
    fail({ErrorKind::mismatch, "no_such_part"},
         "the pattern makes no image {}. Its images are named from ::{} to ::{}.", part, first,
         last);
  }
  arrangement.kind = is_well ? "well" : "";
}

}  // namespace

Path Arrangement::address_of(const Image& image) const {
  return fmt::format("{}::{}", folder.native(), image.key);
}

Collection Arrangement::collection() const {
  Collection made{.kind = kind};
  std::vector<std::pair<Path, std::vector<std::string>>> wells;
  for (const Image& image : images) {
    const Path key = image.key;
    made.images.push_back({kind == "well" ? key.filename() : key});
    if (wells.empty() || wells.back().first != key.parent_path())
      wells.push_back({key.parent_path(), {}});
    wells.back().second.push_back(key.filename());
  }
  if (kind == "well") made.groups.push_back({"", make_well_group(wells[0].second)});
  if (kind != "plate") return made;
  made.groups.push_back({"", make_plate_group(full_name(folder).filename().native())});
  std::set<Path> rows;
  for (const auto& [well, keys] : wells) {
    const Path row = well.parent_path();
    list_well(made.groups[0].node.attributes.member("plate"), row, well.filename(),
              std::ssize(keys));
    if (rows.insert(row).second) made.groups.push_back({row, {}});
    made.groups.push_back({well, make_well_group(keys)});
  }
  return made;
}

Arrangement arrange_folder(const Path& folder, std::string_view part, const OpenOptions& options) {
  Arrangement arrangement{without_trailing_slash(folder), NamePattern(options.pattern)};
  if (!is_present(folder) && !is_url(folder))
    fail(ErrorKind::not_found, "there is no such folder.");
  if (!is_folder(folder))
    fail(ErrorKind::mismatch, "`pattern=` arranges the files of a local folder, and this is none.");
  if (options.level != 0)
    fail(ErrorKind::mismatch, "there is no level {}: a pattern makes only one.", options.level);
  group_into_images(arrangement, find_fitting_files(folder, arrangement.pattern, options.ignore));
  if (!part.empty()) choose_part(arrangement, part);
  return arrangement;
}

std::optional<Arrangement> find_arranged_images(const Path& input, const OpenOptions& options) {
  if (options.pattern.empty()) return std::nullopt;
  const Path clean = without_trailing_slash(input);
  return naming(clean.native(), [&]() -> std::optional<Arrangement> {
    const NamePattern pattern(options.pattern);
    if (!pattern.has(NamePart::well) && !pattern.has(NamePart::row) &&
        !pattern.has(NamePart::field))
      return std::nullopt;
    const Address address = Address::parse(clean);
    Arrangement arrangement = arrange_folder(address.file, address.inner, options);
    if (arrangement.kind.empty()) return std::nullopt;
    return arrangement;
  });
}

}  // namespace voxmill
