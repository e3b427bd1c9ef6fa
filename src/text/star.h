#pragma once

#include "text/saved_text.h"

// STAR files, as RELION and other programs of cryo-EM write them. A parser of CIF would refuse
// names that are not ASCII, and would run short rows together, so each line is a row here.

namespace voxmill {

struct Table {
  Row columns;  ///< The names of the columns, in lower case.
  std::vector<Row> rows;
  std::string name;  ///< The name of the STAR file's block, without "data_".
  Row spellings;     ///< The names of the columns, as the file has them.
  bool is_loop = false;

  std::optional<std::size_t> find(const std::string& name) const;
  /// Returns the column with the first of these names that the table has.
  std::optional<std::size_t> find_any(std::initializer_list<std::string> names) const;
};

bool is_star(std::string_view text);
/// Returns the tables that have columns. Names and values outside a loop make a table of one row.
std::vector<Table> read_star(std::string_view text);

}  // namespace voxmill
