#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/box.h"

namespace voxmill {

struct CsvCell {
  std::string text;  ///< Trimmed, unless it was quoted.
  bool quoted = false;
};

/// Takes the rows of UTF-8 text one at a time, and passes over empty ones.
class CsvReader {
 public:
  CsvReader(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  /// False after the last. Throws for a quote that is not closed, and for too many fields.
  bool next(std::vector<CsvCell>& row);
  /// On which the last row began, from 1.
  Index line() const { return line_; }

 private:
  CsvCell next_cell();

  std::string_view rest_;
  char separator_;
  Index line_ = 0;
  Index next_line_ = 1;
};

/// Throws if a table of this size, read from so many bytes, would be nearly all gaps. Those cost
/// nothing in a file, and as much as any cell in memory.
void check_cells(Index rows, Index columns, Index file_bytes);

/// Text in quotes, with an apostrophe before what a spreadsheet would run as a formula.
std::string csv_text(std::string_view text);
/// Without that apostrophe.
std::string_view unguarded(std::string_view text);

}  // namespace voxmill
