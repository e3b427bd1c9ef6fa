#include "tasks/validate/field.h"

#include <cmath>
#include <set>

namespace voxmill::validation {
namespace {

std::string shown(const Json& value) {
  if (value.is_object()) return "an object";
  if (value.is_array()) return fmt::format("a list of {}", value.items().size());
  return valid_utf8(trim(value.dump()).substr(0, 60));
}

}  // namespace

Field Field::optional(std::string_view key) const {
  return {value_[key], fmt::format("{}{}{}", name_, name_.empty() ? "" : ".", key), remarks_};
}

Field Field::required(std::string_view key) const {
  Field member = optional(key);
  if (value_.is_object() && !member.is_present()) remarks_.error("{} is missing.", member.name_);
  return member;
}

Field Field::recommended(std::string_view key) const {
  Field member = optional(key);
  if (value_.is_object() && !member.is_present())
    remarks_.advise("{} is recommended.", member.name_);
  return member;
}

bool Field::expect(bool is, std::string_view what) const {
  if (is_present() && !is) remarks_.error("{} must be {}, not {}.", name_, what, shown(value_));
  return is_present() && is;
}

bool Field::number() const {
  return expect(value_.is_number() && std::isfinite(value_.real("")), "a finite number");
}

std::optional<std::string> Field::string() const {
  return expect(value_.is_string(), "a string") ? std::optional(value_.string_or(""))
                                                : std::nullopt;
}

std::optional<std::int64_t> Field::integer(std::int64_t least, std::int64_t most) const {
  const double value = value_.is_number() ? value_.real("") : 0.5;
  const bool fits = value == std::floor(value) && value >= static_cast<double>(least) &&
                    (most == INT64_MAX ? std::isfinite(value) : value <= static_cast<double>(most));
  std::string what = "a whole number";
  if (least != INT64_MIN)
    what +=
        fmt::format(" from {} {}", least, most == INT64_MAX ? "on" : fmt::format("to {}", most));
  if (!expect(fits, what)) return std::nullopt;
  return static_cast<std::int64_t>(std::min(value, 0x1p62));
}

std::vector<Field> Field::list(std::size_t least) const {
  std::vector<Field> elements;
  expect(value_.is_array() && value_.items().size() >= least,
         least == 0 ? "a list" : fmt::format("a list of at least {}", least));
  for (const Json& element : value_.items()) {
    elements.emplace_back(element, fmt::format("{}[{}]", name_, elements.size()), remarks_);
    if (element.is_null()) remarks_.error("{} is null.", elements.back().name_);
  }
  return elements;
}

std::vector<Field> Field::objects(std::size_t least, std::string_view key) const {
  std::vector<Field> found;
  std::set<std::string> seen;
  for (const Field& element : list(least)) {
    if (!element.object()) continue;
    found.push_back(element);
    if (key.empty()) continue;
    const Field own = element.required(key);
    if (own.is_present() && !seen.insert(own.value_.dump()).second)
      remarks_.error("{} repeats {}.", own.name_, shown(own.value_));
  }
  return found;
}

}  // namespace voxmill::validation
