#include "formats/tiff/writing/plane_names.h"

#include "base/error.h"

namespace voxmill {
namespace {

constexpr std::string_view numerals = "0123456789";

/// Returns the first field with its braces, or an empty text. Braces around anything but a word and
/// its format, as around a UUID, are a part of the name.
std::string_view first_name_field(std::string_view name) {
  for (std::size_t at = 0; (at = name.find('{', at)) != std::string_view::npos; ++at) {
    const std::size_t end = name.find('}', at);
    if (end == std::string_view::npos) break;
    const std::string_view inside = name.substr(at + 1, end - at - 1);
    if (to_lower(inside.substr(0, inside.find(':')))
            .find_first_not_of("abcdefghijklmnopqrstuvwxyz") == std::string::npos)
      return name.substr(at, end + 1 - at);
  }
  return {};
}

/// Returns the least number of digits that a format such as ":04" or ":04d" asks for.
std::optional<Index> digits_of_format(std::string_view format) {
  constexpr Index most_digits = 20;
  if (format.ends_with('d')) format.remove_suffix(1);
  if (format.size() <= 1) return 1;
  const auto count = format.starts_with(":0") ? to_integer(format.substr(1)) : std::nullopt;
  return count && *count <= most_digits ? count : std::nullopt;
}

}  // namespace

bool PlaneNames::has_field(std::string_view name) {
  return !first_name_field(name).empty();
}

bool PlaneNames::is_pattern(std::string_view name) {
  const std::string lower = to_lower(name);
  constexpr std::array starts{"{t}", "{c}", "{z}", "{t:", "{c:", "{z:"};
  return has_field(name) && std::ranges::any_of(starts, [&](const char* start) {
           return lower.find(start) != std::string::npos;
         });
}

PlaneNames::PlaneNames(std::string_view pattern) {
  const Cause bad_pattern{ErrorKind::invalid_argument, "bad_plane_names"};
  while (has_field(pattern)) {
    const std::string_view field = first_name_field(pattern);
    const std::string inside = to_lower(field.substr(1, field.size() - 2));
    const std::string word = inside.substr(0, inside.find(':'));
    const auto digits = digits_of_format(std::string_view(inside).substr(word.size()));
    if ((word != "t" && word != "c" && word != "z") || !digits) {
      fail(bad_pattern,
           "{} is not a field for the names of planes. Use {{t}}, {{c}} or {{z}}, or for leading "
           "zeros one such as {{z:04}}.",
           field);
    }
    const auto axis = static_cast<int>(axis_names.find(word));
    if (std::ranges::count(fields_, axis, &Field::axis) > 0)
      fail(bad_pattern, "the name counts along {} twice. Leave one of the fields out.", word);
    const auto before = static_cast<std::size_t>(field.data() - pattern.data());
    fields_.push_back({std::string(pattern.substr(0, before)), axis, *digits});
    pattern.remove_prefix(before + field.size());
    if (pattern.find_first_of(numerals) == 0 || first_name_field(pattern).data() == pattern.data())
      fail(bad_pattern, "the number of {} would run into the next. Put a _ between them.", field);
  }
  ending_ = pattern;
  if (fields_.at(0).text_before.starts_with('.'))
    fail(bad_pattern, "files whose names begin with a dot are hidden, and are not read as planes.");
}

std::vector<int> PlaneNames::axes() const {
  std::vector<int> all;
  for (const Field& field : fields_) all.push_back(field.axis);
  return all;
}

std::string PlaneNames::name_of(const Shape& position) const {
  std::string name;
  for (const Field& field : fields_)
    name += fmt::format("{}{:0{}}", field.text_before, position.at(field.axis), field.digits);
  return name + ending_;
}

bool PlaneNames::matches(std::string_view name) const {
  for (const Field& field : fields_) {
    if (!name.starts_with(field.text_before)) return false;
    name.remove_prefix(field.text_before.size());
    const std::size_t digits = name.find_first_not_of(numerals);
    if (digits == 0 || digits == std::string_view::npos) return false;
    name.remove_prefix(digits);
  }
  return name == ending_;
}

}  // namespace voxmill
