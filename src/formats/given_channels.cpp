#include "formats/given_channels.h"

#include "base/error.h"

namespace voxmill {
namespace {

std::uint32_t given_colour(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, std::uint32_t>, 7> words{{
      {"red", 0xFF0000},
      {"green", 0x00FF00},
      {"blue", 0x0000FF},
      {"cyan", 0x00FFFF},
      {"magenta", 0xFF00FF},
      {"yellow", 0xFFFF00},
      {"white", 0xFFFFFF},
  }};
  if (const auto colour = parse_colour(text)) return *colour;
  for (const auto& [word, colour] : words) {
    if (to_lower(text) == word) return colour;
  }
  fail({ErrorKind::invalid_argument, "bad_colour"},
       "'{}' is no colour. `channel_colours=` takes six hexadecimal digits such as 00FF00, or red, "
       "green, blue, cyan, magenta, yellow or white.",
       text);
}

}  // namespace

void set_given_channels(Info& info, const std::vector<std::string>& names,
                        const std::vector<std::string>& colours) {
  if (names.empty() && colours.empty()) return;
  const Index count = info.shape[axis_c];
  const Cause cause{ErrorKind::invalid_argument, "other_channel_count"};
  const std::string_view remark = info.axes[axis_c].present ? "" : ", as it has no axis c";
  if (!names.empty() && std::ssize(names) != count) {
    fail(cause, "`channel_names=` has {}, but the input has {}{}.",
         counted(std::ssize(names), "name"), counted(count, "channel"), remark);
  }
  if (!colours.empty() && std::ssize(colours) != count) {
    fail(cause, "`channel_colours=` has {}, but the input has {}{}.",
         counted(std::ssize(colours), "colour"), counted(count, "channel"), remark);
  }
  info.channels.resize(count);
  for (Index c = 0; c < count; ++c) {
    if (!names.empty() && !names[c].empty()) info.channels[c].name = valid_utf8(names[c]);
    if (!colours.empty() && !colours[c].empty()) info.channels[c].colour = given_colour(colours[c]);
  }
}

}  // namespace voxmill
