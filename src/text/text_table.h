#pragma once

#include "base/file.h"

// Tables in text, as people save them.

namespace voxmill {

/// As UTF-8, with "\n" between its lines.
std::string read_saved_text(const Path& path);

/// A finite number, whose decimal sign may be a comma, and whose minus may be any dash.
std::optional<double> saved_number(std::string_view text);

using Row = std::vector<std::string>;

/// Between blanks, or in quotes; up to a comment.
Row words_of(std::string_view line);

struct Table {
  Row columns;  ///< In lower case.
  std::vector<Row> rows;
  std::string name;  ///< Of a STAR file's block, less "data_".

  std::optional<std::size_t> find(const std::string& name) const;
  /// The first of these that it has.
  std::optional<std::size_t> find_any(std::initializer_list<std::string> names) const;
};

bool is_star(std::string_view text);
/// All that have columns. Names with their values, outside a loop, are a table of one row.
std::vector<Table> read_star(std::string_view text);

/// The lines that hold numbers, between blanks, semicolons or commas. Comments and a header are
/// passed over. Throws for other text, for what may be a damaged first row, and if there is no
/// number.
std::vector<std::vector<double>> read_numbers(std::string_view text);

}  // namespace voxmill
