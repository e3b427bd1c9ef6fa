#pragma once

#include <functional>
#include <optional>

#include "base/json/json.h"
#include "tasks/validate/findings.h"

namespace voxmill::validation {

/// A value in a JSON document, with its name. Its checks add to the findings what is wrong with it.
/// If the value is absent, they add nothing and return nothing.
class CheckedValue {
 public:
  CheckedValue(const Json& value, std::string name, const Findings& findings)
      : value_(value), name_(std::move(name)), findings_(findings) {}

  const Json& json() const { return value_; }
  const std::string& name() const { return name_; }
  const Findings& findings() const { return findings_; }
  bool is_present() const { return !value_.is_null(); }

  /// These return a member. A missing one is an error if required, and gets advice if recommended.
  CheckedValue optional(std::string_view key) const;
  CheckedValue required(std::string_view key) const;
  CheckedValue recommended(std::string_view key) const;

  /// Unless `holds`, reports that the value must be `what`. Returns whether it is present and
  /// valid.
  bool expect(bool holds, std::string_view what) const;
  bool object() const { return expect(value_.is_object(), "an object"); }
  bool number() const;
  std::optional<std::string> string() const;
  std::optional<std::int64_t> integer(std::int64_t least = INT64_MIN,
                                      std::int64_t most = INT64_MAX) const;
  /// Returns the elements of a list, which must have at least `least` of them.
  std::vector<CheckedValue> list(std::size_t least = 0) const;
  /// Returns the elements of a list of objects. If a `key` is named, each must have another value
  /// under it.
  std::vector<CheckedValue> objects(std::size_t least, std::string_view key = {}) const;

 private:
  const Json& value_;
  std::string name_;
  const Findings& findings_;
};

}  // namespace voxmill::validation
