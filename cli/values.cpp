#include "values.h"

#include <charconv>
#include <limits>

namespace voxmill::cli {
namespace {

[[noreturn]] void refuse(const std::string& text, const std::string& expected) {
  throw Error(ErrorKind::invalid_argument, "'" + text + "' is not " + expected + ".");
}

std::vector<std::string> split(const std::string& text, char separator = ',',
                               bool keeps_blanks = false) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else if (c != ' ' || (keeps_blanks && !parts.back().empty())) {
      parts.back() += c;
    }
  }
  return parts;
}

template <class T>
std::optional<T> to_number(std::string_view text) {
  T value{};
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(value) : std::nullopt;
}

template <class T>
std::vector<T> parse_list(const std::string& text, const std::string& expected) {
  std::vector<T> values;
  for (const std::string& part : split(text)) {
    const auto value = to_number<T>(part);
    if (!value) refuse(text, expected);
    values.push_back(*value);
  }
  return values;
}

std::pair<double, double> to_pair(const std::string& text, const std::string& expected) {
  const std::vector<double> values = parse_list<double>(text, expected);
  if (values.size() != 2 || !(values[0] <= values[1])) refuse(text, expected);
  return {values[0], values[1]};
}

std::optional<Slice> to_slice(std::string_view text) {
  const std::size_t colon = text.find(':');
  const Slice slice{to_number<std::int64_t>(text.substr(0, colon)),
                    to_number<std::int64_t>(text.substr(colon + 1))};
  if (colon == std::string_view::npos) {
    if (!slice.start || *slice.start == std::numeric_limits<std::int64_t>::max())
      return std::nullopt;
    return Slice{slice.start, slice.start == -1 ? std::nullopt : std::optional(*slice.start + 1)};
  }
  if ((!slice.start && colon > 0) || (!slice.stop && colon + 1 < text.size())) return std::nullopt;
  return slice;
}

}  // namespace

int parse_count(const std::string& text, int least) {
  const auto value = to_number<int>(text);
  if (!value || *value < least) refuse(text, "a whole number of at least " + std::to_string(least));
  return *value;
}

std::vector<std::int64_t> parse_integers(const std::string& text) {
  return parse_list<std::int64_t>(text, "a list of whole numbers, such as 1,2,2");
}

std::vector<std::vector<std::int64_t>> parse_shapes(const std::string& text) {
  std::vector<std::vector<std::int64_t>> shapes;
  for (const std::string& shape : split(text, '/'))
    shapes.push_back(parse_list<std::int64_t>(shape, "a shape in a list such as 600,600/400,400"));
  return shapes;
}

std::vector<std::string> parse_names(const std::string& text) {
  return split(text, ',', true);
}

std::vector<double> parse_reals(const std::string& text) {
  return parse_list<double>(text, "a list of numbers, such as 2,0.5,0.5");
}

std::pair<double, double> parse_pair(const std::string& text) {
  return to_pair(text, "two numbers with a comma between them, the lower first, as in LO,HI");
}

std::pair<double, double> parse_quantiles(const std::string& text) {
  const auto pair = to_pair(text, "two numbers, the lower first, such as 0.01,0.99");
  if (pair.first < 0 || pair.second > 1)
    refuse(text, "two quantiles from 0 to 1, such as 0.01,0.99");
  return pair;
}

double parse_real(const std::string& text) {
  const auto value = to_number<double>(text);
  if (!value) refuse(text, "a number");
  return *value;
}

Slice parse_range(const std::string& text) {
  const auto slice = to_slice(text);
  if (!slice) refuse(text, "a range, such as 100:150");
  return *slice;
}

std::map<char, Slice> parse_crop(const std::string& text) {
  std::map<char, Slice> ranges;
  for (const std::string& part : split(text)) {
    const auto slice = part.size() > 2 && part[1] == '=' ? to_slice(part.substr(2)) : std::nullopt;
    const char letter = static_cast<char>(std::tolower(static_cast<unsigned char>(part[0])));
    if (!slice || std::string_view("tczyx").find(letter) == std::string_view::npos ||
        !ranges.emplace(letter, *slice).second) {
      refuse(text, "a list of ranges on different axes, such as z=0:100,x=8:72");
    }
  }
  return ranges;
}

}  // namespace voxmill::cli
