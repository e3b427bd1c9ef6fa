#pragma once

#include <map>

#include "base/box.h"
#include "base/json/json.h"

// How large a JSON document may be, and how to look into a large one.

namespace voxmill {

inline constexpr Index most_json_bytes = 128 * mebibyte;
inline constexpr Index most_json_depth = 256;
/// Once it is parsed, each value takes 40 bytes or more, however short its text is.
inline constexpr Index most_json_values = 10'000'000;

/// Throws for text beyond these limits, and allocates nothing. Json::parse begins with this.
void check_json_limits(std::string_view text);

/// Speeds up many look-ups in one object, since a Json searches its members one by one. The object
/// must outlive this, unchanged. Any other value has no members.
class JsonIndex {
 public:
  explicit JsonIndex(const Json& object);

  /// Returns null if there is no such member.
  const Json& operator[](std::string_view key) const;

 private:
  std::map<std::string_view, const Json*> members_;
};

}  // namespace voxmill
