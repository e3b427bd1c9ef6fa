#pragma once

#include <string>
#include <string_view>

namespace voxmill {

// In both directions, an invalid character becomes "?".
std::u32string to_utf32(std::string_view utf8);
std::string to_utf8(std::u32string_view text);

/// Converts bytes to UTF-8. Without a byte-order mark, they are UTF-8 if they are valid as that,
/// and otherwise Windows-1252. Statistical detectors do not serve, as they misread "µm" in both.
std::string decode_text(std::string_view bytes);

/// Puts "?" for each character that XML cannot hold, even by its number.
std::string xml_characters(std::string_view text);

/// Puts a space for each character that would break a line or steer a terminal.
std::string plain_line(std::string_view text);

}  // namespace voxmill
