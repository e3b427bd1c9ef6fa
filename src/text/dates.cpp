#include "text/dates.h"

#include <array>
#include <chrono>
#include <cmath>
#include <utility>

#include "base/text.h"

namespace voxmill {
namespace {

struct DateParts {
  std::array<int, 6> numbers{};  ///< From the year to the second.
  std::string_view fraction;     ///< The digits after the point.
  std::string zone;

  std::chrono::year_month_day day() const {
    return std::chrono::year(numbers[0]) / numbers[1] / numbers[2];
  }
};

/// Takes up to `most` digits from the start of the text.
std::string_view take_digits(std::string_view& text, std::size_t most) {
  const std::string_view digits =
      text.substr(0, std::min(most, text.find_first_not_of("0123456789")));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<DateParts> split_date(std::string_view text) {
  text = trim(text);
  DateParts parts;
  for (std::size_t i = 0; i < parts.numbers.size(); ++i) {
    if (i > 0 && text.find_first_of(i == 3 ? "T _" : "-/:.") == 0) text.remove_prefix(1);
    const std::string_view digits = take_digits(text, i == 0 ? 4 : 2);
    if (digits.size() < (i == 0 ? 4U : 1U)) return std::nullopt;
    parts.numbers.at(i) = static_cast<int>(to_integer(digits).value_or(0));
  }
  if (text.find_first_of(".,") == 0) {
    text.remove_prefix(1);
    const std::string_view digits = take_digits(text, text.size()).substr(0, 6);
    parts.fraction = digits.substr(0, digits.find_last_not_of('0') + 1);
  }
  text = trim(text);
  if (text.find_first_of("+-") == 0) {
    const char sign = text[0];
    text.remove_prefix(1);
    const auto hours = to_integer(take_digits(text, 2));
    if (text.starts_with(':')) text.remove_prefix(1);
    const auto minutes = to_integer(take_digits(text, 2)).value_or(0);
    if (!hours || *hours > 14 || minutes > 59) return std::nullopt;
    parts.zone = fmt::format("{}{:02}:{:02}", sign, *hours, minutes);
  } else if (text == "Z") {
    parts.zone = std::exchange(text, {});
  }
  const auto& [year, month, day, hour, minute, second] = parts.numbers;
  if (!text.empty() || year == 0 || !parts.day().ok() || hour > 23 || minute > 59 || second > 59)
    return std::nullopt;
  return parts;
}

}  // namespace

std::string iso_date(std::string_view text) {
  const auto parts = split_date(text);
  if (!parts) return "";
  const auto& [year, month, day, hour, minute, second] = parts->numbers;
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}{}{}", year, month, day, hour, minute,
                     second, parts->fraction.empty() ? "" : ".", parts->fraction, parts->zone);
}

std::optional<double> seconds_of_date(std::string_view text) {
  const auto parts = split_date(text);
  if (!parts) return std::nullopt;
  const auto days = std::chrono::sys_days(parts->day()).time_since_epoch().count();
  return 86400 * static_cast<double>(days) + 3600.0 * parts->numbers[3] + 60.0 * parts->numbers[4] +
         parts->numbers[5] + to_real(fmt::format("0.{}0", parts->fraction)).value_or(0);
}

std::string date_of_seconds(double seconds) {
  constexpr double year_10000 = 253402300800;
  if (!(seconds > 0 && seconds < year_10000)) return "";
  const std::chrono::sys_time<std::chrono::milliseconds> moment{
      std::chrono::milliseconds(std::llround(seconds * 1000))};
  const auto midnight = std::chrono::floor<std::chrono::days>(moment);
  const std::chrono::year_month_day day(midnight);
  const std::chrono::hh_mm_ss time(moment - midnight);
  return iso_date(fmt::format("{}-{}-{} {}:{}:{}.{:03}", static_cast<int>(day.year()),
                              static_cast<unsigned>(day.month()), static_cast<unsigned>(day.day()),
                              time.hours().count(), time.minutes().count(), time.seconds().count(),
                              time.subseconds().count()));
}

}  // namespace voxmill
