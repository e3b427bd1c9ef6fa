#pragma once

#include <optional>
#include <string>
#include <string_view>

// Instruments write the date with the year first, but with any separators or with none, as in
// "2021-03-04 15:06:07.5", "2021/03/04 15:06:07" and "20210304T15:06:07+01:00".

namespace voxmill {

/// Returns a date with its time of day in ISO 8601, or an empty string for any other text.
std::string iso_date(std::string_view text);

/// Returns the seconds from the start of 1970 to such a date. Its time zone is ignored.
std::optional<double> seconds_of_date(std::string_view text);

/// Returns the date that is so many seconds after the start of 1970, to the millisecond and without
/// a time zone. It is empty if that is before 1970 or after 9999.
std::string date_of_seconds(double seconds);

}  // namespace voxmill
