#include "text/number_list.h"

#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "text/csv.h"
#include "text/unicode.h"

namespace voxmill {

namespace {

/// With the dashes and spaces that word processors and typeset tables put into numbers made plain.
std::string with_plain_signs(std::string_view text) {
  constexpr std::u32string_view dashes = U"\u2010\u2011\u2012\u2013\u2014\u2212\uFE63\uFF0D";
  constexpr std::u32string_view spaces = U"\u00A0\u2007\u2009\u200B\u202F\uFEFF";
  std::u32string letters = to_utf32(text);
  for (char32_t& letter : letters) {
    if (dashes.find(letter) != std::u32string_view::npos) letter = U'-';
    if (spaces.find(letter) != std::u32string_view::npos) letter = U' ';
  }
  return to_utf8(letters);
}

/// A line whose first digit comes before any word is a number that went wrong.
bool is_heading(std::string_view line) {
  const std::size_t digit = line.find_first_of("0123456789");
  return digit == std::string_view::npos ||
         std::ranges::any_of(to_lower(line.substr(0, digit)),
                             [](char letter) { return letter >= 'a' && letter <= 'z'; });
}

}  // namespace

std::vector<double> read_number_list(const Path& path) {
  constexpr Index most_bytes = 64 * mebibyte;
  constexpr std::size_t most_shown = 40;
  return naming(path.native(), [&] {
    const File file = File::open(path);
    if (file.size() > most_bytes ||
        decode_text(file.read_start(256)).find('\0') != std::string::npos)
      fail(ErrorKind::unsupported,
           "this is not a list. Save it as text, with one number on each line.");
    const std::string text = decode_text(file.read_start(most_bytes));
    // Not at commas, which may be decimal ones.
    CsvReader reader(text, '\t');
    std::vector<double> numbers;
    for (std::vector<CsvCell> row; reader.next(row);) {
      std::string line;
      for (const CsvCell& cell : row) line += cell.text + ' ';
      line = with_plain_signs(std::string_view(line).substr(0, line.find('#')));
      std::string_view value = trim(line);
      if (value.starts_with('+')) value.remove_prefix(1);
      if (const auto number = to_real(value); number && !std::isinf(*number)) {
        numbers.push_back(*number);
      } else if (!value.empty() && (!numbers.empty() || number || !is_heading(value))) {
        fail(ErrorKind::corrupt,
             "line {}: '{}' is not a number. Put one on each line, with a point for decimals, as "
             "in 12.5.",
             reader.line(), valid_utf8(value.substr(0, most_shown)));
      }
    }
    if (numbers.empty()) fail(ErrorKind::corrupt, "no line of it is a number. Put one on each.");
    return numbers;
  });
}

}  // namespace voxmill
