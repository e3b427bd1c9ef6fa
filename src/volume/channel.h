#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace voxmill {

/// What a file says of one channel.
struct Channel {
  std::string name;                     ///< Empty if the channel has none.
  std::optional<std::uint32_t> colour;  ///< 0xRRGGBB.
  std::optional<double> excitation;     ///< The wavelength in nanometers.
  std::optional<double> emission;       ///< The wavelength in nanometers.

  bool operator==(const Channel&) const = default;
};

/// Makes channels of which only the names are known.
std::vector<Channel> named_channels(const std::vector<std::string>& names);

/// Reads six hexadecimal digits, which may follow a #. Returns nothing for any other text.
std::optional<std::uint32_t> parse_colour(std::string_view text);

/// Returns six hexadecimal digits, as in "00FF00".
std::string format_colour(std::uint32_t colour);

/// Programs write white or black for a channel whose colour nobody chose. If all colours are such,
/// this removes them, so that the channels get colours that tell them apart. Otherwise it makes
/// black and missing ones white.
void drop_unchosen_colours(std::vector<Channel>& channels);

}  // namespace voxmill
