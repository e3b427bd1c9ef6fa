#pragma once

#include <functional>
#include <string_view>

#include "base/view.h"
#include "voxmill/tracks.h"

namespace voxmill::tracks {

/// Zeros, which the maker may fill before sharing them.
Column make_column(DType dtype, std::vector<Index> shape, Elements elements = Elements::numbers);

inline Index rows_of(const Column& column) {
  return column.shape.at(0);
}

Index size_of(const Column& column);
Bytes bytes_of(const Column& column);
/// All of its values, as one row.
View flat_view(const Column& column);

/// `T` must be the column's type.
template <class T>
std::span<T> values_of(const Column& column) {
  return {reinterpret_cast<T*>(bytes_of(column).data()), static_cast<std::size_t>(size_of(column))};
}

/// One number or one string for each row.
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
/// What `function` makes of each value and its position, as float64.
Column mapped(const Column& column, const std::function<double(double, Index)>& function);
/// In the dtype of `model`, if there is one and it holds the values.
Column like_model(const Column& values, const Property* model);
Column column_of(const std::vector<double>& values);
Column column_of(const std::vector<Index>& values);
/// With two values in each row, as edges have their ends.
Column column_of_pairs(const std::vector<Index>& values);
/// Throws if these texts, each padded to the longest, would take far more than they hold.
void check_padding(const std::vector<std::string>& texts);
/// From UTF-8, at least `width` wide.
Column column_of(const std::vector<std::string>& texts, Index width = 1);

/// Element `i`, so that it reads back the same: UTF-8, or the shortest digits. Booleans are 0
/// and 1.
std::string text_at(const Column& column, Index i);

/// Gathers a property from cells of text, in which any may be missing.
class PropertyBuilder {
 public:
  explicit PropertyBuilder(std::string name) : name_(std::move(name)) {}

  /// Rows rise; those that are passed over are missing.
  void set(Index row, std::string text);
  /// int64 if all cells are that and `reals` is not set; or else float64; or else text.
  Property numbers_or_text(Index rows, bool reals = false) const;
  Property text(Index rows) const;

 private:
  Property with_values(Column values) const;

  std::string name_;
  std::vector<std::pair<Index, std::string>> cells_;  ///< Those that are there, with their rows.
};

}  // namespace voxmill::tracks
