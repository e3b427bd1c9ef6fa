#include "tasks/validate/checked_value.h"

#include <cmath>
#include <set>

namespace voxmill::validation {
namespace {

std::string describe_value(const Json& value) {
  if (value.is_object()) return "an object";
  if (value.is_array()) return fmt::format("a list of {}", value.items().size());
  return valid_utf8(trim(value.dump()).substr(0, 60));
}

}  // namespace

CheckedValue CheckedValue::optional(std::string_view key) const {
  return {value_[key], fmt::format("{}{}{}", name_, name_.empty() ? "" : ".", key), findings_};
}

CheckedValue CheckedValue::required(std::string_view key) const {
  CheckedValue member = optional(key);
  if (value_.is_object() && !member.is_present())
    findings_.error("missing_member", "{} is missing.", member.name_);
  return member;
}

CheckedValue CheckedValue::recommended(std::string_view key) const {
  CheckedValue member = optional(key);
  if (value_.is_object() && !member.is_present())
    findings_.advise("recommended_member", "{} is recommended.", member.name_);
  return member;
}

bool CheckedValue::expect(bool holds, std::string_view what) const {
  if (is_present() && !holds)
    findings_.error("wrong_value", "{} must be {}, not {}.", name_, what, describe_value(value_));
  return is_present() && holds;
}

bool CheckedValue::number() const {
  return expect(value_.is_number() && std::isfinite(value_.real("")), "a finite number");
}

std::optional<std::string> CheckedValue::string() const {
  return expect(value_.is_string(), "a string") ? std::optional(value_.string_or(""))
                                                : std::nullopt;
}

std::optional<std::int64_t> CheckedValue::integer(std::int64_t least, std::int64_t most) const {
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

std::vector<CheckedValue> CheckedValue::list(std::size_t least) const {
  std::vector<CheckedValue> elements;
  expect(value_.is_array() && value_.items().size() >= least,
         least == 0 ? "a list" : fmt::format("a list of at least {}", least));
  for (const Json& element : value_.items()) {
    elements.emplace_back(element, fmt::format("{}[{}]", name_, elements.size()), findings_);
    if (element.is_null()) findings_.error("wrong_value", "{} is null.", elements.back().name_);
  }
  return elements;
}

std::vector<CheckedValue> CheckedValue::objects(std::size_t least, std::string_view key) const {
  std::vector<CheckedValue> found;
  std::set<std::string> seen;
  for (const CheckedValue& element : list(least)) {
    if (!element.object()) continue;
    found.push_back(element);
    if (key.empty()) continue;
    const CheckedValue identifier = element.required(key);
    if (identifier.is_present() && !seen.insert(identifier.value_.dump()).second)
      findings_.error("repeated_value", "{} repeats {}.", identifier.name_,
                      describe_value(identifier.value_));
  }
  return found;
}

}  // namespace voxmill::validation
