#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace voxmill {

/// A JSON value. Members keep their order, and NaN and Infinity, which Python writes bare, are
/// numbers: so metadata that we rewrite keeps all that others put there.
class Json {
 public:
  using Array = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;

  // NOLINTBEGIN(*-explicit-constructor): values convert, so that documents read like JSON
  Json() = default;
  Json(bool value) : value_(value) {}
  template <std::signed_integral T>
  Json(T value) : value_(std::int64_t{value}) {}
  Json(std::uint64_t value);
  Json(double value) : value_(value) {}
  Json(const char* value) : value_(std::string(value)) {}
  Json(std::string_view value) : value_(std::string(value)) {}
  Json(std::string value) : value_(std::move(value)) {}
  Json(Array value) : value_(std::move(value)) {}
  Json(Object value) : value_(std::move(value)) {}
  // NOLINTEND(*-explicit-constructor)

  template <class Values>
  static Json list(const Values& values) {
    return Array(values.begin(), values.end());
  }

  static Json parse(std::string_view text);
  /// Prints indented text, in which a list of plain values takes one line.
  std::string dump() const;

  bool is_null() const { return std::holds_alternative<std::monostate>(value_); }
  bool is_bool() const { return std::holds_alternative<bool>(value_); }
  bool is_integer() const;
  bool is_number() const { return is_integer() || std::holds_alternative<double>(value_); }
  bool is_string() const { return std::holds_alternative<std::string>(value_); }
  bool is_array() const { return std::holds_alternative<Array>(value_); }
  bool is_object() const { return std::holds_alternative<Object>(value_); }
  bool is_true() const { return is_bool() && std::get<bool>(value_); }

  // Each of these throws for a value of another type. The message calls the value `what`.
  std::int64_t integer(std::string_view what) const;
  std::uint64_t unsigned_integer(std::string_view what) const;
  double real(std::string_view what) const;
  const std::string& string(std::string_view what) const;
  const Array& array(std::string_view what) const;
  const Object& object(std::string_view what) const;
  std::vector<std::int64_t> integers(std::string_view what) const;
  std::vector<double> reals(std::string_view what) const;

  std::string string_or(std::string_view otherwise) const;
  /// The elements of an array. Any other value has none.
  const Array& items() const;

  /// The member of this name. It is null if there is none, or if this is no object.
  const Json& operator[](std::string_view key) const;
  /// Gives access to a member, and adds it if it is missing. A value that is no object becomes one.
  Json& member(std::string_view key);
  Json& element(std::size_t index) { return std::get<Array>(value_).at(index); }
  /// Appends an element. A value that is no array becomes one.
  void push_back(Json value);
  void erase(std::string_view key);

  bool operator==(const Json& other) const;

 private:
  void dump(std::string& out, int depth) const;
  [[noreturn]] void wrong_type(std::string_view what, std::string_view expected) const;

  // An unsigned value is used only above the range of the signed one.
  std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string, Array,
               Object>
      value_;
};

/// A number as Python prints a float: "1.0", "0.001", "1e-05".
std::string python_float(double value);

}  // namespace voxmill
