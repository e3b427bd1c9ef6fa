#include "volume/channel.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"

namespace voxmill {

std::vector<Channel> named_channels(const std::vector<std::string>& names) {
  std::vector<Channel> channels;
  for (const std::string& name : names) channels.push_back({name});
  return channels;
}

std::optional<std::uint32_t> parse_colour(std::string_view text) {
  if (text.starts_with('#')) text.remove_prefix(1);
  std::uint32_t colour = 0;
  const char* const end = text.data() + text.size();
  if (text.size() != 6 || std::from_chars(text.data(), end, colour, 16).ptr != end)
    return std::nullopt;
  return colour;
}

std::string format_colour(std::uint32_t colour) {
  return fmt::format("{:06X}", colour);
}

void drop_unchosen_colours(std::vector<Channel>& channels) {
  constexpr std::uint32_t white = 0xFFFFFF;
  for (Channel& channel : channels) {
    if (channel.colour.value_or(0) == 0) channel.colour = white;
  }
  if (std::ranges::all_of(channels, [&](const Channel& each) { return each.colour == white; })) {
    for (Channel& channel : channels) channel.colour.reset();
  }
}

}  // namespace voxmill
