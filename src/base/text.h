#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace voxmill {

/// "512 B", "1.5 MiB".
std::string format_bytes(std::int64_t bytes);

/// "40 s", "12 min", "3.5 h".
std::string format_duration(double seconds);

/// "1 level", "3 levels".
std::string counted(std::int64_t count, std::string_view noun);

std::string to_lower(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

/// The whole text as a number, whatever the locale; nothing if it is anything else.
std::optional<std::int64_t> to_integer(std::string_view text);
std::optional<double> to_real(std::string_view text);

/// Rounded to the digits that a float can hold, which undoes the noise of having been one.
double seven_digits(double value);

/// With "?" for each byte that is not part of a UTF-8 character.
std::string valid_utf8(std::string_view text);

/// Orders runs of digits by their value, so that "2" comes before "10".
bool natural_less(std::string_view a, std::string_view b);

}  // namespace voxmill
