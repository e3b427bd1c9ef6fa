#pragma once

#include <string>
#include <string_view>

namespace voxmill {

// What is no character becomes "?".
std::u32string to_utf32(std::string_view utf8);
std::string to_utf8(std::u32string_view text);

/// The text of a file as UTF-8: by its byte-order mark, or as UTF-8 if it is that, or else as
/// Windows-1252, which spreadsheets write.
std::string decode_text(std::string_view bytes);

/// With "?" for each character that XML cannot hold, even by its number.
std::string xml_characters(std::string_view text);

/// With a space for each character that would break a line or steer a terminal.
std::string plain_line(std::string_view text);

}  // namespace voxmill
