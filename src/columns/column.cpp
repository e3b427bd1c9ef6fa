#include "columns/column.h"

#include "base/bytes.h"
#include "base/error.h"
#include "device/device.h"
#include "text/unicode.h"

namespace voxmill::tracks {
namespace {

template <class T>
Column copy_of(const std::vector<T>& values, DType dtype) {
  Column column = make_column(dtype, {std::ssize(values)});
  std::ranges::copy(values, values_of<T>(column).begin());
  return column;
}

}  // namespace

Column make_column(DType dtype, std::vector<Index> shape, Elements elements) {
  Index bytes = item_size(dtype);
  for (const Index length : shape) {
    check_size({1, 1, 1, std::max<Index>(bytes, 1), length}, 1);
    bytes *= length;
  }
  if (bytes < mebibyte) {
    const auto held = std::make_shared<std::vector<std::byte>>(bytes + 1);
    return {dtype, std::move(shape), {held, held->data()}, elements};
  }
  const auto held = std::make_shared<Buffer>(bytes);
  return {dtype, std::move(shape), {held, held->bytes().data()}, elements};
}

Index size_of(const Column& column) {
  Index size = 1;
  for (const Index length : column.shape) size *= length;
  return size;
}

Bytes bytes_of(const Column& column) {
  return {static_cast<std::byte*>(const_cast<void*>(column.data.get())),
          static_cast<std::size_t>(size_of(column) * item_size(column.dtype))};
}

View flat_view(const Column& column) {
  return View::dense(bytes_of(column).data(), column.dtype, Box::of({1, 1, 1, 1, size_of(column)}));
}

Column cast(const Column& column, DType dtype) {
  if (column.dtype == dtype) return column;
  Column result = make_column(dtype, column.shape);
  cpu_device().convert(flat_view(column), flat_view(result));
  return result;
}

std::vector<double> reals_of(const Column& column) {
  const Column reals = cast(column, DType::float64);
  const auto values = values_of<double>(reals);
  return {values.begin(), values.end()};
}

Column mapped(const Column& column, const std::function<double(double, Index)>& function) {
  Column result = make_column(DType::float64, column.shape);
  const std::vector<double> values = reals_of(column);
  for (Index i = 0; double& value : values_of<double>(result)) {
    value = function(values[i], i);
    ++i;
  }
  return result;
}

Column in_dtype_of(const Column& values, const Property* model) {
  if (model == nullptr) return values;
  const DType dtype = model->data ? model->data->dtype : model->values.dtype;
  const Column narrow = cast(values, dtype);
  const auto close = [](double a, double b) { return std::abs(a - b) < 1e-6; };
  return !is_integer(dtype) || std::ranges::equal(reals_of(narrow), reals_of(values), close)
             ? narrow
             : values;
}

Column column_of(const std::vector<double>& values) {
  return copy_of(values, DType::float64);
}

Column column_of(const std::vector<Index>& values) {
  return copy_of(values, DType::int64);
}

Column column_of_pairs(const std::vector<Index>& values) {
  Column column = column_of(values);
  column.shape = {std::ssize(values) / 2, 2};
  return column;
}

void check_padding(const std::vector<std::string>& texts) {
  constexpr Index allowance = Index{1} << 28;
  constexpr Index most_times = 1024;
  Index longest = 0;
  Index total = 0;
  for (const std::string& text : texts) {
    longest = std::max(longest, std::ssize(text));
    total += std::ssize(text) + 1;
  }
  if (!texts.empty() && longest > (allowance + most_times * total) / std::ssize(texts)) {
    fail(ErrorKind::unsupported,
         "one of {} texts has {} bytes, more than {} times their mean, and all are held at that "
         "length. Shorten it.",
         texts.size(), longest, most_times);
  }
}

Column column_of(const std::vector<std::string>& texts, Index width) {
  std::vector<std::u32string> wide;
  wide.reserve(texts.size());
  for (const std::string& text : texts)
    width = std::max(width, std::ssize(wide.emplace_back(to_utf32(text))));
  Column column = make_column(DType::uint32, {std::ssize(texts), width}, Elements::text);
  for (Index i = 0; i < std::ssize(wide); ++i)
    std::ranges::copy(wide[i], values_of<std::uint32_t>(column).begin() + i * width);
  return column;
}

std::string text_at(const Column& column, Index i) {
  const Index width = column.elements == Elements::numbers ? 1 : column.shape.back();
  const std::byte* const start = bytes_of(column).data() + i * width * item_size(column.dtype);
  if (column.elements != Elements::numbers) {
    const std::string text =
        column.elements == Elements::text
            ? to_utf8({reinterpret_cast<const char32_t*>(start), static_cast<std::size_t>(width)})
            : valid_utf8(text_of(ConstBytes(start, width)));
    return text.substr(0, text.find_last_not_of('\0') + 1);
  }
  return visit_real(column.dtype, [&]<class T>(T) {
    const auto value = number(load<T>(start));
    std::string text = fmt::format("{}", +value);
    if (dtype_kind(column.dtype) == 'f' &&
        text.find_first_not_of("-0123456789") == std::string::npos)
      text += ".0";
    return text;
  });
}

void PropertyBuilder::set(Index row, std::string text) {
  if (!cells_.empty() && cells_.back().first == row) cells_.pop_back();
  cells_.emplace_back(row, std::move(text));
}

Property PropertyBuilder::with_values(Column values) const {
  Property property{name_, std::move(values)};
  const Index rows = rows_of(property.values);
  if (std::ssize(cells_) == rows) return property;
  const Bytes missing = bytes_of(property.missing.emplace(make_column(DType::boolean, {rows})));
  std::ranges::fill(missing, std::byte{1});
  for (const auto& [row, cell] : cells_) missing[row] = std::byte{};
  return property;
}

Property PropertyBuilder::numbers_or_text(Index rows, bool reals) const {
  const auto parse_all =
      [&]<class T>(std::optional<T> (*parse)(std::string_view)) -> std::optional<Column> {
    std::vector<T> values(rows);
    for (const auto& [row, cell] : cells_) {
      const std::optional<T> value = parse(cell);
      if (!value) return std::nullopt;
      values[row] = *value;
    }
    return column_of(values);
  };
  std::optional<Column> values = reals ? std::nullopt : parse_all(to_integer);
  if (!values) values = parse_all(to_real);
  return values ? with_values(*values) : text(rows);
}

Property PropertyBuilder::text(Index rows) const {
  std::vector<std::string> cells(rows);
  for (const auto& [row, cell] : cells_) cells[row] = cell;
  naming(fmt::format("the property '{}'", name_), [&] { check_padding(cells); });
  return with_values(column_of(cells));
}

}  // namespace voxmill::tracks
