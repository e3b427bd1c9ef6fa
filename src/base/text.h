#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace voxmill {

/// Formats a size for people, as "512 B" or "1.5 MiB".
std::string format_bytes(std::int64_t bytes);

/// Formats a time for people, as "0.3 s", "40 s", "12 min" or "3.5 h".
std::string format_duration(double seconds);

/// Puts a number before its noun, as in "1 level" and "3 levels".
std::string counted(std::int64_t count, std::string_view noun);

std::string to_lower(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

/// Parses the whole text as a number, whatever the locale. Returns nothing for any other text.
std::optional<std::int64_t> to_integer(std::string_view text);
std::optional<double> to_real(std::string_view text);

/// Rounds to the digits that a float can hold, so that a stored 0.1f is 0.1 again.
double seven_digits(double value);

/// Returns the text with "?" for each byte that is not part of a UTF-8 character.
std::string valid_utf8(std::string_view text);

/// Orders runs of digits by their value, so that "2" comes before "10".
bool natural_less(std::string_view a, std::string_view b);

}  // namespace voxmill
