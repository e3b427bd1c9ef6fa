#pragma once

#include "base/file.h"
#include "columns/column.h"
#include "text/csv.h"

namespace voxmill::tracks {

/// A CSV file as people save it: in any usual encoding, with commas, semicolons, tabs or bars, with
/// decimal commas, and with titles above its header. Errors name the line.
class Table {
 public:
  /// The header is the first row for which `is_header` holds.
  Table(const Path& path, const std::function<bool(const Table&)>& is_header,
        std::string_view expected);

  Index rows() const { return std::ssize(lines_); }
  Index line(Index row) const { return lines_[row]; }
  const std::vector<std::string>& names() const { return names_; }
  /// The column with the first of these names that is there. Letter case, punctuation and a unit in
  /// brackets do not count.
  std::optional<std::size_t> find(std::initializer_list<std::string_view> wanted) const;
  static std::string key_of(std::string_view name);
  /// What stands in brackets after a column's name.
  std::string unit(std::size_t column) const;

  const CsvCell& cell(Index row, std::size_t column) const {
    static const CsvCell blank;
    return is_cut_off(row, column) ? blank : cells_[starts_[row] + column];
  }
  /// Whether the row ends before this column. Its cell is then blank.
  bool is_cut_off(Index row, std::size_t column) const {
    return starts_[row] + column >= starts_[row + 1];
  }
  bool is_blank(Index row, std::size_t column) const;
  /// As C reads it. Throws if it is no number.
  std::string number(Index row, std::size_t column) const;
  /// Of an id, or of each of several. Those above 2^63 come back with their bits.
  Index id(Index row, std::size_t column, std::string_view text) const;
  Index id(Index row, std::size_t column) const { return id(row, column, cell(row, column).text); }
  /// Numbers if all cells are, and otherwise text. Quotes make text, unless column `plain` has them
  /// too.
  Property property(std::string name, std::size_t column, std::size_t plain) const;

  [[noreturn]] void refuse(Index row, std::size_t column, std::string_view cause) const;

 private:
  bool find_header(std::string_view text, const std::function<bool(const Table&)>& is_header);
  /// The reader began after so many lines of `titles`.
  void read_rows(CsvReader& reader, Index titles);
  std::optional<std::string> as_number(Index row, std::size_t column) const;

  std::vector<std::string> names_;
  std::vector<CsvCell> cells_;
  std::vector<CsvCell> units_;
  std::vector<Index> lines_;
  std::vector<std::size_t> starts_{0};  ///< Of each row among the cells, and then their end.
  char separator_ = ',';
  /// Whether some number surely has that as its decimal mark.
  bool decimal_commas_ = false;
  bool decimal_points_ = false;
};

}  // namespace voxmill::tracks
