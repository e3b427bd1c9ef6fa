#include "base/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "voxmill/options.h"

namespace voxmill {
namespace {

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

char lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

template <class Number>
std::optional<Number> to_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  Number value{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

/// Removes the digits at the start of `text` and returns them without leading zeros.
std::string_view take_digits(std::string_view& text) {
  while (text.starts_with('0')) text.remove_prefix(1);
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

}  // namespace

std::string format_bytes(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024; value /= 1024) ++unit;
  return fmt::format("{:.{}f} {}", value, value < 100 ? 1 : 0, units.at(unit));
}

std::int64_t parse_bytes(std::string_view text) {
  std::string number = to_lower(trim(text));
  if (number.ends_with("ib")) number.resize(number.size() - 2);
  if (number.ends_with('b')) number.pop_back();
  const std::size_t power = number.empty() ? 0 : std::string_view("kmgt").find(number.back()) + 1;
  if (power > 0) number.pop_back();
  const double bytes = to_real(trim(number)).value_or(0) * std::pow(1024.0, power);
  if (!(bytes >= 1 && bytes < 0x1p62)) {
    fail(ErrorKind::invalid_argument, "'{}' is not an amount of memory, such as 512M or 4G.", text);
  }
  return static_cast<std::int64_t>(bytes);
}

std::string format_duration(double seconds) {
  if (seconds < 9.95) return fmt::format("{:.1f} s", std::max(seconds, 0.1));
  if (seconds < 100) return fmt::format("{:.0f} s", seconds);
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string to_lower(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), lower);
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks(" \t\r\n\0", 5);
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (true) {
    const auto at = text.find(separator);
    parts.push_back(text.substr(0, at));
    if (at == std::string_view::npos) return parts;
    text.remove_prefix(at + 1);
  }
}

std::optional<std::int64_t> to_integer(std::string_view text) {
  return to_number<std::int64_t>(text);
}

std::optional<double> to_real(std::string_view text) {
  return to_number<double>(text);
}

double seven_digits(double value) {
  return to_real(fmt::format("{:.7g}", value)).value_or(value);
}

std::string valid_utf8(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const auto size = static_cast<std::size_t>(std::max(std::countl_one(lead), 1));
    const auto follows = [](char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80; };
    // The second byte tells of forms that are too long, of surrogates, and of too high a number.
    const auto second = static_cast<unsigned char>(text.size() > 1 ? text[1] : 0);
    const bool in_range = second >= (lead == 0xE0   ? 0xA0
                                     : lead == 0xF0 ? 0x90
                                                    : 0) &&
                          second <= (lead == 0xED   ? 0x9F
                                     : lead == 0xF4 ? 0x8F
                                                    : 0xFF);
    const bool valid = (lead < 0x80 || (lead >= 0xC2 && lead <= 0xF4)) && in_range &&
                       size <= text.size() &&
                       std::ranges::all_of(text.substr(1, size - 1), follows);
    result += valid ? text.substr(0, size) : "?";
    text.remove_prefix(valid ? size : 1);
  }
  return result;
}

bool natural_less(std::string_view a, std::string_view b) {
  const bool on_tie = a < b;
  while (!a.empty() && !b.empty()) {
    if (is_digit(a[0]) && is_digit(b[0])) {
      const std::string_view x = take_digits(a);
      const std::string_view y = take_digits(b);
      if (x != y) return x.size() != y.size() ? x.size() < y.size() : x < y;
    } else {
      if (lower(a[0]) != lower(b[0])) return lower(a[0]) < lower(b[0]);
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? on_tie : a.empty();
}

}  // namespace voxmill
