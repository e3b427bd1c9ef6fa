#pragma once

#include <functional>
#include <optional>

#include "base/json/json.h"
#include "tasks/validate/remarks.h"

namespace voxmill::validation {

/// A place in a JSON document, which reports what is wrong with the value there. The checks of a
/// value that is absent say nothing and find nothing.
class Field {
 public:
  Field(const Json& value, std::string name, const Remarks& remarks)
      : value_(value), name_(std::move(name)), remarks_(remarks) {}

  const Json& json() const { return value_; }
  const std::string& name() const { return name_; }
  const Remarks& remarks() const { return remarks_; }
  bool is_present() const { return !value_.is_null(); }

  Field optional(std::string_view key) const;
  Field required(std::string_view key) const;
  Field recommended(std::string_view key) const;

  /// Reports that the value must be `what`, unless it `is`. Returns whether it is there and is.
  bool expect(bool is, std::string_view what) const;
  bool object() const { return expect(value_.is_object(), "an object"); }
  bool number() const;
  std::optional<std::string> string() const;
  std::optional<std::int64_t> integer(std::int64_t least = INT64_MIN,
                                      std::int64_t most = INT64_MAX) const;
  /// The elements of a list of at least `least`.
  std::vector<Field> list(std::size_t least = 0) const;
  /// Those elements that are objects. Their members `key`, if one is named, must differ.
  std::vector<Field> objects(std::size_t least, std::string_view key = {}) const;

 private:
  const Json& value_;
  std::string name_;
  const Remarks& remarks_;
};

}  // namespace voxmill::validation
