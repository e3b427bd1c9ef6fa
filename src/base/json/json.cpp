#include "base/json/json.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace voxmill {

Json::Json(std::uint64_t value) {
  if (std::in_range<std::int64_t>(value)) {
    value_ = static_cast<std::int64_t>(value);
  } else {
    value_ = value;
  }
}

bool Json::is_integer() const {
  return std::holds_alternative<std::int64_t>(value_) ||
         std::holds_alternative<std::uint64_t>(value_);
}

void Json::wrong_type(std::string_view what, std::string_view expected) const {
  if (is_null()) fail(ErrorKind::corrupt, "'{}' is missing.", what);
  const std::string found = is_object() ? "an object" : (is_array() ? "a list" : dump());
  fail(ErrorKind::corrupt, "'{}' should be {}, and is {:.60}.", what, expected, found);
}

std::int64_t Json::integer(std::string_view what) const {
  if (const auto* value = std::get_if<std::int64_t>(&value_)) return *value;
  const auto* value = std::get_if<double>(&value_);
  if (value == nullptr || *value != std::trunc(*value) || std::abs(*value) > 0x1p62) {
    wrong_type(what, "a whole number");
  }
  return static_cast<std::int64_t>(*value);
}

std::uint64_t Json::unsigned_integer(std::string_view what) const {
  if (const auto* value = std::get_if<std::uint64_t>(&value_)) return *value;
  if (integer(what) < 0) wrong_type(what, "at least 0");
  return static_cast<std::uint64_t>(integer(what));
}

double Json::real(std::string_view what) const {
  if (const auto* value = std::get_if<double>(&value_)) return *value;
  if (const auto* value = std::get_if<std::int64_t>(&value_)) return static_cast<double>(*value);
  if (const auto* value = std::get_if<std::uint64_t>(&value_)) return static_cast<double>(*value);
  wrong_type(what, "a number");
}

const std::string& Json::string(std::string_view what) const {
  if (!is_string()) wrong_type(what, "text");
  return std::get<std::string>(value_);
}

const Json::Array& Json::array(std::string_view what) const {
  if (!is_array()) wrong_type(what, "a list");
  return std::get<Array>(value_);
}

const Json::Object& Json::object(std::string_view what) const {
  if (!is_object()) wrong_type(what, "an object");
  return std::get<Object>(value_);
}

std::vector<std::int64_t> Json::integers(std::string_view what) const {
  std::vector<std::int64_t> values;
  for (const Json& item : array(what)) values.push_back(item.integer(what));
  return values;
}

std::vector<double> Json::reals(std::string_view what) const {
  std::vector<double> values;
  for (const Json& item : array(what)) values.push_back(item.real(what));
  return values;
}

std::string Json::string_or(std::string_view otherwise) const {
  return is_string() ? std::get<std::string>(value_) : std::string(otherwise);
}

const Json::Array& Json::items() const {
  static const Array none;
  return is_array() ? std::get<Array>(value_) : none;
}

const Json& Json::operator[](std::string_view key) const {
  static const Json null;
  if (const auto* members = std::get_if<Object>(&value_)) {
    // Of members with one name the last counts, as in Python and JavaScript.
    const auto found = std::find_if(members->rbegin(), members->rend(),
                                    [&](const auto& member) { return member.first == key; });
    if (found != members->rend()) return found->second;
  }
  return null;
}

Json& Json::member(std::string_view key) {
  if (!is_object()) value_ = Object();
  auto& members = std::get<Object>(value_);
  const auto found = std::find_if(members.rbegin(), members.rend(),
                                  [&](const auto& member) { return member.first == key; });
  return found != members.rend() ? found->second : members.emplace_back(key, Json()).second;
}

void Json::push_back(Json value) {
  if (!is_array()) value_ = Array();
  std::get<Array>(value_).push_back(std::move(value));
}

void Json::erase(std::string_view key) {
  if (auto* members = std::get_if<Object>(&value_)) {
    std::erase_if(*members, [&](const auto& member) { return member.first == key; });
  }
}

bool Json::operator==(const Json& other) const {
  return value_ == other.value_;
}

std::string python_float(double value) {
  std::string text = fmt::format("{}", value);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

}  // namespace voxmill
