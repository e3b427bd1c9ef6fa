#include "base/json/large.h"

#include "base/error.h"

namespace voxmill {

void check_json_limits(std::string_view text) {
  if (std::ssize(text) > most_json_bytes) {
    fail(ErrorKind::unsupported, "the JSON has {}, and at most {} is read.",
         format_bytes(std::ssize(text)), format_bytes(most_json_bytes));
  }
  Index depth = 0;
  Index values = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      for (++i; i < text.size() && text[i] != '"';) i += text[i] == '\\' ? 2 : 1;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if (c == '[' || c == '{' || c == ',') {
      if (c != ',' && ++depth > most_json_depth)
        fail(ErrorKind::corrupt, "the JSON is nested more than {} deep.", most_json_depth);
      if (++values > most_json_values)
        fail(ErrorKind::unsupported, "the JSON has more than {} values.", most_json_values);
    }
  }
}

JsonIndex::JsonIndex(const Json& object) {
  if (!object.is_object()) return;
  for (const auto& [key, value] : object.object("")) members_[key] = &value;
}

const Json& JsonIndex::operator[](std::string_view key) const {
  static const Json null;
  const auto found = members_.find(key);
  return found == members_.end() ? null : *found->second;
}

}  // namespace voxmill
