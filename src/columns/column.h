#pragma once

#include <functional>
#include <string_view>

#include "base/view.h"
#include "voxmill/tracks.h"

namespace voxmill::tracks {

/// Returns a column of zeros, which the caller may fill before sharing it.
Column make_column(DType dtype, std::vector<Index> shape, Elements elements = Elements::numbers);

inline Index rows_of(const Column& column) {
  return column.shape.at(0);
}

Index size_of(const Column& column);
Bytes bytes_of(const Column& column);
/// Returns all of the column's values as one row.
View flat_view(const Column& column);

/// `T` must be the column's type.
template <class T>
std::span<T> values_of(const Column& column) {
  return {reinterpret_cast<T*>(bytes_of(column).data()), static_cast<std::size_t>(size_of(column))};
}

/// Whether the column has one number or one string in each row.
inline bool is_scalar(const Column& column) {
  return column.shape.size() == (column.elements == Elements::numbers ? 1 : 2);
}

inline bool is_scalar_number(const Property& property) {
  return !property.data && property.values.elements == Elements::numbers &&
         is_scalar(property.values);
}

inline bool is_missing(const Property& property, Index row) {
  return property.missing && bytes_of(*property.missing)[row] != std::byte{};
}

Column cast(const Column& column, DType dtype);
std::vector<double> reals_of(const Column& column);
/// Calls `function` with each value and its position, and returns the results as float64.
Column mapped(const Column& column, const std::function<double(double, Index)>& function);
/// Casts the values to the dtype of `model`, if there is a model and its dtype can hold them.
Column in_dtype_of(const Column& values, const Property* model);
Column column_of(const std::vector<double>& values);
Column column_of(const std::vector<Index>& values);
/// Returns a column with two values in each row, such as the ends of edges.
Column column_of_pairs(const std::vector<Index>& values);
/// Throws if these texts, each padded to the longest, would take far more memory than unpadded.
void check_padding(const std::vector<std::string>& texts);
/// Returns a column of text from UTF-8 strings, which is at least `width` characters wide.
Column column_of(const std::vector<std::string>& texts, Index width = 1);

/// Returns element `i` as UTF-8, or as the shortest digits that read back as the same number.
/// Booleans are 0 and 1.
std::string text_at(const Column& column, Index i);

/// Gathers a property from cells of text, in which any may be missing.
class PropertyBuilder {
 public:
  explicit PropertyBuilder(std::string name) : name_(std::move(name)) {}

  /// Rows must be set in rising order. A row that is skipped has a missing value.
  void set(Index row, std::string text);
  /// Uses the first of int64, float64 and text that holds all cells. `reals` rules out int64.
  Property numbers_or_text(Index rows, bool reals = false) const;
  Property text(Index rows) const;

 private:
  Property with_values(Column values) const;

  std::string name_;
  std::vector<std::pair<Index, std::string>> cells_;  ///< The cells that are set, with their rows.
};

}  // namespace voxmill::tracks
