#include "tasks/tomography/parts/file_angles.h"

#include <cmath>

#include "base/text.h"

namespace voxmill::tomography {
namespace {

/// A run of digits in a name, and what stands before it.
struct NameField {
  std::string before;
  std::string digits;
};

std::vector<NameField> fields_of(std::string_view name) {
  constexpr std::string_view digits = "0123456789";
  std::vector<NameField> fields;
  for (std::size_t at = 0, begin = 0; (begin = name.find_first_of(digits, at)) != name.npos;) {
    const std::size_t end = std::min(name.find_first_not_of(digits, begin), name.size());
    fields.push_back(
        {std::string(name.substr(at, begin - at)), std::string(name.substr(begin, end - begin))});
    at = end;
  }
  return fields;
}

/// One way to take a number out of every name.
struct NameColumn {
  std::vector<double> values;
  double precision = 0;  ///< The value of the last digit, in the name with the fewest decimals.
};

/// Reads field `k` as a whole number, or with the next field as its decimals, as in 12.5, 12p5 and
/// 012_500. A hyphen or an m before it may be a minus sign.
NameColumn read_column(const std::vector<std::vector<NameField>>& names, std::size_t k,
                       bool has_decimals, bool has_sign) {
  NameColumn column;
  for (const std::vector<NameField>& fields : names) {
    if (k >= fields.size()) return {};
    std::string text = fields[k].digits;
    double precision = 1;
    if (has_decimals && k + 1 < fields.size() && fields[k + 1].before.size() == 1 &&
        std::string_view(".,p_").find(fields[k + 1].before) != std::string_view::npos) {
      text += '.';
      text += fields[k + 1].digits;
      precision = std::pow(10.0, -static_cast<double>(fields[k + 1].digits.size()));
    }
    const std::string& before = fields[k].before;
    const bool is_negative = has_sign && (before.ends_with('-') || before.ends_with('m'));
    column.values.push_back(to_real(text).value_or(0) * (is_negative ? -1 : 1));
    column.precision = std::max(column.precision, precision);
  }
  return column;
}

/// Whether the values are consecutive whole numbers, in any order.
bool counts_frames(std::vector<double> values) {
  std::ranges::sort(values);
  return !values.empty() && values[0] == std::floor(values[0]) &&
         std::ranges::adjacent_find(values, [](double a, double b) { return b != a + 1; }) ==
             values.end();
}

std::vector<double> in_rising_order(std::vector<double> values) {
  std::ranges::sort(values);
  return values;
}

}  // namespace

std::string find_order_conflict(const std::vector<Path>& files, const std::vector<double>& angles) {
  constexpr std::size_t most_fields = 16;
  if (files.size() < 3 ||
      !std::ranges::all_of(angles, [](double angle) { return std::isfinite(angle); }))
    return "";
  std::vector<std::vector<NameField>> names;
  for (const Path& file : files) names.push_back(fields_of(file.stem().native()));
  const std::vector<double> sorted = in_rising_order(angles);
  std::string doubt;
  for (std::size_t k = 0; k < std::min(names[0].size(), most_fields); ++k) {
    for (const auto& [has_decimals, has_sign] : {std::pair(false, false), std::pair(false, true),
                                                 std::pair(true, false), std::pair(true, true)}) {
      const NameColumn column = read_column(names, k, has_decimals, has_sign);
      if (column.values.empty()) continue;
      const std::vector<double> own = in_rising_order(column.values);
      // The name may have the angle that was asked for, and the list the one that was reached.
      const double tolerance = std::max(0.99 * column.precision, 0.02);
      if (own.back() - own.front() <= 2 * tolerance) continue;
      const auto agree = [tolerance](double a, double b) { return std::abs(a - b) < tolerance; };
      const std::size_t other =
          std::ranges::mismatch(column.values, angles, agree).in1 - column.values.begin();
      if (other == angles.size()) return "";
      if (counts_frames(own)) {
        const std::size_t back =
            std::ranges::is_sorted_until(column.values) - column.values.begin();
        if (!has_sign && back < files.size() && doubt.empty()) {
          doubt = fmt::format(
              "may not be in the order of the files: by its name {} comes after {}, but by its "
              "frame number before",
              files[back].filename().native(), files[back - 1].filename().native());
        }
      } else if (std::ranges::equal(own, sorted, agree)) {
        doubt = fmt::format(
            "are those in the files' names, but in another order: {} would get {:.6g} degrees",
            files[other].filename().native(), angles[other]);
      }
    }
  }
  return doubt;
}

}  // namespace voxmill::tomography
