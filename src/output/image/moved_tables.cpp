#include "output/image/moved_tables.h"

#include "base/bytes.h"
#include "columns/zarr_columns.h"
#include "formats/ome_zarr/multiscale.h"
#include "output/image/image_writer.h"
#include "text/csv.h"

namespace voxmill {
namespace {

constexpr double no_position = std::numeric_limits<double>::quiet_NaN();

std::string as_csv(const std::vector<CsvCell>& row) {
  std::string line;
  for (const CsvCell& cell : row) {
    if (&cell != row.data()) line += ',';
    if (cell.quoted) line += '"';
    for (const char c : cell.text) line.append(cell.quoted && c == '"' ? 2 : 1, c);
    if (cell.quoted) line += '"';
  }
  return line + '\n';
}

MovedTables::Patch move_csv_table(const Store& input, const std::string& key,
                                  const RegionMove& move) {
  const std::string text = input.get_text(key).value_or("");
  CsvReader reader(text, ',');
  std::vector<CsvCell> names;
  reader.next(names);
  std::vector<std::vector<CsvCell>> rows;
  RegionColumns columns;
  for (const CsvCell& name : names) {
    if (is_region_column(name.text)) columns[name.text] = {};
  }
  for (std::vector<CsvCell> row; reader.next(row); rows.push_back(row)) {
    if (row.size() != names.size())
      fail(ErrorKind::corrupt, "line {} does not have a cell for each column.", reader.line());
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (!columns.contains(names[i].text)) continue;
      const auto value = row[i].text.empty() ? no_position : to_real(row[i].text);
      if (!value)
        fail(ErrorKind::corrupt, "line {} has a position that is no number.", reader.line());
      columns.at(names[i].text).push_back(*value);
    }
  }
  std::string moved = as_csv(names);
  for (const Index row : move.apply(columns)) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      const auto column = columns.find(names[i].text);
      if (column != columns.end() && !rows[row][i].text.empty())
        rows[row][i] = {python_float(column->second[row])};
    }
    moved += as_csv(rows[row]);
  }
  return [key, moved = std::move(moved)](const StorePtr& output, int /*format*/) {
    output->put(key, bytes_of(moved));
  };
}

/// Moves a table whose columns are the attributes of the group at `key`.
MovedTables::Patch move_json_table(const zarr::Node& group, const std::string& key,
                                   const RegionMove& move) {
  RegionColumns columns;
  for (const auto& [name, values] : group.attributes.object("the table")) {
    if (!is_region_column(name)) continue;
    std::vector<double>& column = columns[name];
    for (const Json& value : values.array(name))
      column.push_back(value.is_null() ? no_position : value.real(name));
  }
  const std::vector<Index> rows = move.apply(columns);
  Json::Object moved;
  for (const auto& [name, values] : group.attributes.object("the table")) {
    if (values.items().size() != columns.at("x_micrometer").size())
      fail(ErrorKind::corrupt, "its columns differ in length.");
    Json::Array kept;
    for (const Index row : rows) {
      const Json& value = values.items()[row];
      kept.push_back(columns.contains(name) && !value.is_null() ? columns.at(name)[row] : value);
    }
    moved.emplace_back(name, std::move(kept));
  }
  return [key, moved = std::move(moved)](const StorePtr& output, int format) {
    output->remove(key);
    zarr::write_node(*output, key, zarr::make_group(format, moved));
  };
}

/// A table in AnnData's layout. The positions are columns of its matrix X, which the index of `var`
/// names.
class AnnDataTable {
 public:
  AnnDataTable(StorePtr input, std::string key, Context& context)
      : input_(std::move(input)), key_(std::move(key)), context_(context) {}

  MovedTables::Patch moved(const RegionMove& move) {
    const std::vector<std::string> names = column_names();
    const Column stored = read(join_key(key_, "X"));
    if (stored.elements != Elements::numbers || stored.shape.size() != 2 ||
        stored.shape[1] != std::ssize(names))
      fail(ErrorKind::corrupt, "its matrix X does not have the columns that var names.");
    const Column matrix = tracks::cast(stored, DType::float64);
    const std::span<double> values = tracks::values_of<double>(matrix);
    count_ = stored.shape[0];
    RegionColumns columns;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!is_region_column(names[i])) continue;
      std::vector<double>& column = columns[names[i]];
      for (Index row = 0; row < count_; ++row) column.push_back(values[row * names.size() + i]);
    }
    rows_ = move.apply(columns);
    for (std::size_t i = 0; i < names.size(); ++i) {
      for (Index row = 0; row < count_ && columns.contains(names[i]); ++row)
        values[row * names.size() + i] = columns.at(names[i])[row];
    }
    keep_rows(join_key(key_, "X"),
              stored.dtype == DType::float32 ? tracks::cast(matrix, stored.dtype) : matrix);
    for (const std::string_view group : {"obs", "obsm", "obsp", "layers", "raw"})
      keep_rows_below(join_key(key_, group), 0);
    return [key = key_, arrays = std::move(arrays_), &context = context_](const StorePtr& output,
                                                                          int format) {
      tracks::ColumnWriter writer(output, format);
      for (const auto& [path, column, attributes] : arrays) {
        output->remove(path);
        writer.add(path, column, attributes);
      }
      writer.run(context);
      remove_consolidated_metadata(*output, key);
    };
  }

 private:
  struct Rewritten {
    std::string key;
    Column column;
    Json attributes;
  };

  /// Consolidated metadata would still describe the old arrays.
  static void remove_consolidated_metadata(const Store& output, const std::string& key) {
    if (output.has(join_key(key, ".zmetadata"))) output.remove(join_key(key, ".zmetadata"));
    auto group = zarr::read_node(output, key);
    if (!group || group->document["consolidated_metadata"].is_null()) return;
    group->document.erase("consolidated_metadata");
    zarr::write_node(output, key, *group);
  }

  zarr::Node node(const std::string& key) const {
    return zarr::read_node(*input_, key).value_or(zarr::Node{});
  }

  Column read(const std::string& key) {
    tracks::ColumnReader reader(input_, credit_);
    Column column = reader.add(key, node(key));
    reader.run(context_);
    return column;
  }

  std::vector<std::string> column_names() {
    const std::string var = join_key(key_, "var");
    const std::string index = join_key(var, parse_key(node(var).attributes["_index"], "index"));
    const Column column = read(node(index).is_array ? index : join_key(index, "values"));
    std::vector<std::string> names;
    for (Index i = 0; tracks::is_scalar(column) && i < tracks::rows_of(column); ++i)
      names.push_back(tracks::text_at(column, i));
    return names;
  }

  void keep_rows(const std::string& key, const Column& all) {
    if (tracks::rows_of(all) != count_)
      fail(ErrorKind::corrupt, "{} does not have a row for each region.", key);
    std::vector<Index> shape = all.shape;
    shape[0] = std::ssize(rows_);
    const Column kept = tracks::make_column(all.dtype, shape, all.elements);
    const Index size = std::ssize(tracks::bytes_of(all)) / std::max<Index>(count_, 1);
    for (Index i = 0; i < shape[0]; ++i) {
      std::ranges::copy(tracks::bytes_of(all).subspan(rows_[i] * size, size),
                        tracks::bytes_of(kept).begin() + i * size);
    }
    arrays_.push_back({key, kept, node(key).attributes});
  }

  void keep_rows_below(const std::string& key, int depth) {
    constexpr int deepest = 4;
    const auto own = zarr::read_node(*input_, key);
    if (!own) return;
    const std::string below = key.substr(key_.size() + 1);
    if (depth > deepest || below == "raw" || below.starts_with("obsp/") ||
        is_region_column(Path(key).filename().native()) ||
        own->attributes["encoding-type"].string_or("").ends_with("_matrix")) {
      if (own->attributes["encoding-type"] == Json("null")) return;
      fail(ErrorKind::unsupported, "its member {} is not rewritten.", below);
    }
    if (own->is_array) {
      if (std::ssize(rows_) < count_) keep_rows(key, read(key));
      return;
    }
    const bool is_categorical = own->attributes["encoding-type"] == Json("categorical");
    for (const std::string& name : input_->list(key)) {
      if (!zarr::is_incidental(name) && !(is_categorical && name == "categories"))
        keep_rows_below(join_key(key, name), depth + 1);
    }
  }

  StorePtr input_;
  std::string key_;
  Context& context_;
  Index credit_ = tracks::ColumnReader::first_credit;
  Index count_ = 0;
  std::vector<Index> rows_;  ///< The rows that are kept.
  std::vector<Rewritten> arrays_;
};

/// Throws if the table cannot be moved.
MovedTables::Patch move_table(const StorePtr& input, const std::string& key,
                              const zarr::Node& table, const RegionMove& move, Context& context) {
  if (table.attributes["encoding-type"] == Json("anndata"))
    return AnnDataTable(input, key, context).moved(move);
  if (const std::string csv = join_key(key, "table.csv"); input->has(csv))
    return move_csv_table(*input, csv, move);
  const std::string json = join_key(key, "table");
  if (const auto group = zarr::read_node(*input, json)) return move_json_table(*group, json, move);
  fail(ErrorKind::unsupported, "only tables in CSV, JSON and AnnData are rewritten.");
}

}  // namespace

MovedTables::MovedTables(StorePtr input, const RegionMove& move, Context& context)
    : input_(std::move(input)), context_(context), group_(zarr::read_node(*input_, "tables")) {
  for (const std::string& name : input_->list("tables")) {
    if (zarr::is_incidental(name)) continue;
    const std::string key = join_key("tables", name);
    const zarr::Node table =
        (input_->has(key) ? std::nullopt : zarr::read_node(*input_, key)).value_or(zarr::Node{});
    const std::string type = table.attributes["type"].string_or("");
    const bool holds_regions = type.ends_with("roi_table");
    Patch patch;
    try {
      // Early versions of Fractal did not state the type.
      if (holds_regions || (type.empty() && !input_->has(key)))
        patch = move_table(input_, key, table, move, context);
    } catch (const Error& error) {
      if (!is_fault_of_input(error)) throw;
      if (holds_regions) {
        context.warn("table_left_out", "{} is left out, as its regions cannot be moved: {}",
                     input_->name(key), error.what());
        if (group_ && group_->attributes["tables"].is_array()) {
          Json::Array listed = group_->attributes["tables"].items();
          std::erase(listed, Json(name));
          group_->attributes.member("tables") = std::move(listed);
        }
        continue;
      }
    }
    if (!patch && type != "condition_table") {
      context.warn("table_not_moved",
                   "{} is copied as it is, so any positions in it are still those of the input.",
                   input_->name(key));
    }
    members_.emplace_back(key, std::move(patch));
  }
}

void MovedTables::write(const StorePtr& output, int format) const {
  for (const auto& [key, patch] : members_) {
    copy_unknown_member(*input_, *output, key, format, context_);
    if (patch) patch(output, format);
  }
  if (group_) zarr::write_node(*output, "tables", zarr::make_group(format, group_->attributes));
}

}  // namespace voxmill
