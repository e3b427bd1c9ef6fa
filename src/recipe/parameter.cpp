// Parameters' values to and from JSON.

#include "recipe/parameter.h"

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace voxmill {
namespace {

template <class T>
constexpr bool is_optional = false;
template <class T>
constexpr bool is_optional<std::optional<T>> = true;
template <class T>
constexpr bool is_list = false;
template <class T>
constexpr bool is_list<std::vector<T>> = true;

using AxisRanges = std::map<char, Slice>;

template <class T>
Json to_value(const T& field) {
  if constexpr (is_optional<T>) {
    return field ? to_value(*field) : Json();
  } else if constexpr (is_list<T>) {
    Json::Array items;
    for (const auto& item : field) items.push_back(to_value(item));
    return items;
  } else if constexpr (std::is_same_v<T, AxisRanges>) {
    Json::Object ranges;
    for (const auto& [letter, slice] : field)
      ranges.emplace_back(std::string{letter}, to_value(slice));
    return ranges;
  } else if constexpr (std::is_same_v<T, Slice>) {
    return Json::Array{to_value(field.start), to_value(field.stop), field.step};
  } else if constexpr (std::is_same_v<T, NumberPair>) {
    return Json::Array{field.first, field.second};
  } else if constexpr (std::is_same_v<T, NumberTriple>) {
    return Json::list(field);
  } else if constexpr (std::is_same_v<T, NumbersOrFile>) {
    return field.index() == 0 ? to_value(std::get<0>(field)) : to_value(std::get<1>(field));
  } else if constexpr (std::is_same_v<T, DType>) {
    return dtype_name(field);
  } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
    return field.native();
  } else {
    return field;
  }
}

template <class T>
bool from_value(const Json& value, T& field) {
  const Json::Array& items = value.items();
  if constexpr (is_optional<T>) {
    field.reset();
    return value.is_null() || from_value(value, field.emplace());
  } else if constexpr (is_list<T>) {
    field.clear();
    if (!value.is_array())
      return !is_list<typename T::value_type> && !value.is_bool() &&
             from_value(value, field.emplace_back());
    return std::ranges::all_of(items, [&](const Json& item) {
      return (item.is_array() || !is_list<typename T::value_type>) &&
             from_value(item, field.emplace_back());
    });
  } else if constexpr (std::is_same_v<T, AxisRanges>) {
    field.clear();
    return value.is_object() && std::ranges::all_of(value.object(""), [&](const auto& member) {
             const std::string& letter = member.first;
             return letter.size() == 1 &&
                    std::string_view("tczyx").find(letter) != std::string::npos &&
                    from_value(member.second, field[letter[0]]);
           });
  } else if constexpr (std::is_same_v<T, Slice>) {
    if (std::int64_t index = 0; from_value(value, index)) {
      const bool is_last = index == -1 || index == std::numeric_limits<std::int64_t>::max();
      field = {index, is_last ? std::nullopt : std::optional(index + 1)};
      return true;
    }
    return items.size() == 3 && from_value(items[0], field.start) &&
           from_value(items[1], field.stop) &&
           (items[2].is_null() || from_value(items[2], field.step));
  } else if constexpr (std::is_same_v<T, NumberPair>) {
    return items.size() == 2 && from_value(items[0], field.first) &&
           from_value(items[1], field.second);
  } else if constexpr (std::is_same_v<T, NumberTriple>) {
    return items.size() == 3 && from_value(items[0], field[0]) && from_value(items[1], field[1]) &&
           from_value(items[2], field[2]);
  } else if constexpr (std::is_same_v<T, NumbersOrFile>) {
    return value.is_string() ? from_value(value, field.template emplace<1>())
                             : from_value(value, field.template emplace<0>());
  } else if constexpr (std::is_same_v<T, bool>) {
    field = value.is_true();
    return value.is_bool();
  } else if constexpr (std::is_integral_v<T>) {
    const bool fits =
        value.is_integer() && value.real("") < 0x1p63 && std::in_range<T>(value.integer(""));
    if (fits) field = static_cast<T>(value.integer(""));
    return fits;
  } else if constexpr (std::is_same_v<T, double>) {
    field = value.is_number() ? value.real("") : static_cast<double>(value.is_true());
    return value.is_number() || value.is_bool();
  } else if constexpr (std::is_same_v<T, DType>) {
    if (value.is_string()) field = parse_dtype(value.string(""));
    return value.is_string();
  } else {
    field = value.string_or("");
    return value.is_string();
  }
}

template <class T>
std::string_view words_for() {
  if constexpr (is_optional<T>) {
    return words_for<typename T::value_type>();
  } else {
    const std::pair<bool, std::string_view> words[] = {
        // NOLINT(*-avoid-c-arrays)
        {std::is_same_v<T, bool>, "True or False"},
        {std::is_integral_v<T>, "a whole number"},
        {std::is_same_v<T, double>, "a number"},
        {std::is_same_v<T, NumberPair>, "two numbers"},
        {std::is_same_v<T, NumberTriple>, "three numbers"},
        {std::is_same_v<T, NumbersOrFile>, "numbers or a path"},
        {std::is_same_v<T, DType>, "a data type"},
        {std::is_same_v<T, AxisRanges>, "slices or indices by the letters of axes"},
        {std::is_same_v<T, std::vector<std::int64_t>>, "whole numbers"},
        {std::is_same_v<T, std::vector<double>>, "numbers"},
        {std::is_same_v<T, std::vector<std::string>>, "strings"},
        {std::is_same_v<T, std::vector<Slice>>, "integers, slices and ranges"},
        {is_list<T>, "a shape for each level"},
        {true, "a string"}};
    return std::ranges::find(words, true, &std::pair<bool, std::string_view>::first)->second;
  }
}

}  // namespace

Json Parameter::value() const {
  return std::visit([](const auto* member) { return to_value(*member); }, field);
}

bool Parameter::take(const Json& given) const {
  const auto is_word = [&](std::string_view word) {
    return !word.empty() && to_lower(given.string_or("")) == word;
  };
  const bool unsets = is_word(traits.unset);
  Json plain = is_word(traits.empty) ? Json::Array{} : given;
  if (traits.is_size && !given.is_null()) plain = parse_bytes(given.string_or(trim(given.dump())));
  return std::visit(
      [&]<class T>(T* member) {
        if (unsets) *member = T{};
        return unsets || (plain.is_null() && !is_optional<T>) || from_value(plain, *member);
      },
      field);
}

std::string Parameter::expected() const {
  std::string text(std::visit([]<class T>(T* /*member*/) { return words_for<T>(); }, field));
  for (const std::string_view word : {traits.unset, traits.empty}) {
    if (!word.empty()) text += fmt::format(" or '{}'", word);
  }
  return text;
}

Parameters grouped(const std::vector<std::pair<std::string_view, Parameters>>& groups) {
  Parameters all;
  for (const auto& [heading, parameters] : groups) {
    for (const Parameter& parameter : parameters) all.emplace_back(parameter).group = heading;
  }
  return all;
}

Parameters operator+(Parameters first, const Parameters& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

const Parameter& parameter_named(const Parameters& parameters, std::string_view name) {
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  if (found == parameters.end())
    fail({ErrorKind::invalid_argument, "unknown_option"},
         "got an unexpected keyword argument '{}'.", name);
  return *found;
}

void set_arguments(const Parameters& parameters, const Json& arguments) {
  if (arguments.is_null()) return;
  for (const auto& [name, value] : arguments.object("the arguments")) {
    const Parameter& parameter = parameter_named(parameters, name);
    if (!parameter.take(value)) {
      fail({ErrorKind::invalid_argument, "wrong_type"}, "{} must be {}, not {}.", name,
           parameter.expected(), trim(value.dump()));
    }
  }
}

void set_recorded(const Parameters& parameters, const Json& object) {
  for (const Parameter& parameter : parameters) {
    if (!parameter.take(object[parameter.name]))
      fail(ErrorKind::corrupt, "its {} must be {}.", parameter.name, parameter.expected());
  }
}

}  // namespace voxmill
