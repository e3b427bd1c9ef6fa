#include "scan/number_list.h"

#include <cmath>

#include "base/csv.h"
#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"

namespace voxmill::scan {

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
      std::string_view value = trim(std::string_view(line).substr(0, line.find('#')));
      if (value.starts_with('+')) value.remove_prefix(1);
      if (const auto number = to_real(value); number && !std::isinf(*number)) {
        numbers.push_back(*number);
      } else if (!value.empty() && (!numbers.empty() || value.find_first_of("-.0123456789") == 0)) {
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

}  // namespace voxmill::scan
