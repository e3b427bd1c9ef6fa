#include "recipe/history.h"

#include <algorithm>

namespace voxmill {

bool mentions_logarithm(const Json& history) {
  if (history["minus_log"].is_true() || history["call"].string_or("") == "minus_log") return true;
  if (!history.is_object()) return std::ranges::any_of(history.items(), mentions_logarithm);
  return std::ranges::any_of(history.object(""),
                             [](const auto& member) { return mentions_logarithm(member.second); });
}

}  // namespace voxmill
