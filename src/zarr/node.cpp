#include "zarr/node.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/json/large.h"
#include "store/zip.h"
#include "zarr/consolidated.h"
#include "zarr/documents.h"

namespace voxmill::zarr {
namespace {

/// Throws for a document that is too large to be read again.
std::string text_for(const Store& store, std::string_view key, const Json& document) {
  std::string text = document.dump();
  naming(store.name(key), [&] { check_json_limits(text); });
  return text;
}

void refuse_group_extensions(const Node& group) {
  constexpr std::array<std::string_view, 3> known{"zarr_format", "node_type",
                                                  "consolidated_metadata"};
  if (const auto name = unknown_extension(group.document, known))
    fail(ErrorKind::unsupported, "the group uses the unknown extension '{:.60}'.", *name);
}

}  // namespace

std::optional<Json> read_object(const Store& store, std::string_view key, std::string_view name) {
  const std::string path = join_key(key, name);
  const auto text = store.get_text(path);
  if (!text) return std::nullopt;
  return naming(store.name(path), [&] {
    Json document = Json::parse(*text);
    document.object("the document");
    return document;
  });
}

void put_durably(const Store& store, std::string_view key, const Json& document) {
  store.put_durably(key, bytes_of(text_for(store, key, document)));
}

Json with_attributes(const Node& node) {
  Json document = node.document;
  document.member("attributes") = node.attributes;
  return document;
}

std::optional<Node> read_node(const Store& store, std::string_view key) {
  if (auto document = read_object(store, key, "zarr.json")) {
    const std::string type = (*document)["node_type"].string_or("");
    if ((*document)["zarr_format"] != Json(3) || (type != "array" && type != "group")) {
      fail(ErrorKind::corrupt, "{}: it needs a zarr_format of 3 and a node_type of array or group.",
           store.name(join_key(key, "zarr.json")));
    }
    Node node{3, type == "array", std::move(*document)};
    if (node.document["attributes"].is_object())
      node.attributes = std::move(node.document.member("attributes"));
    node.document.erase("attributes");
    if (!node.is_array)
      naming(store.name(join_key(key, "zarr.json")), [&] { refuse_group_extensions(node); });
    return node;
  }
  auto document = read_object(store, key, ".zarray");
  const bool is_array = document.has_value();
  if (!is_array) document = read_object(store, key, ".zgroup");
  auto attributes = read_object(store, key, ".zattrs");
  if (!document && !attributes) return std::nullopt;
  return Node{2, is_array, std::move(document).value_or(Json()),
              std::move(attributes).value_or(Json::Object{})};
}

std::optional<Node> readable_node(const Store& store, std::string_view key) {
  try {
    return read_node(store, key);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<std::string> unknown_extension(const Json& document,
                                             std::span<const std::string_view> known) {
  for (const auto& [name, value] : document.object("the metadata")) {
    if (std::ranges::count(known, name) == 0 && !value.is_null() &&
        value["must_understand"] != Json(false))
      return name;
  }
  return std::nullopt;
}

Node make_group(int format, Json attributes) {
  Json document = Json::Object{{"zarr_format", format}};
  if (format == 3) document.member("node_type") = "group";
  return {format, false, document, std::move(attributes)};
}

void write_node(const Store& store, std::string_view key, const Node& node) {
  const auto put = [&](std::string_view name, const Json& document) {
    const std::string path = join_key(key, name);
    store.put(path, bytes_of(text_for(store, path, document)));
  };
  if (node.format == 3) {
    put("zarr.json", with_attributes(node));
    return;
  }
  put(node.is_array ? ".zarray" : ".zgroup", node.document);
  if (node.attributes != Json(Json::Object{})) put(".zattrs", node.attributes);
}

std::vector<std::string> write_groups_above(const Store& store, const std::string& key,
                                            int format) {
  std::vector<std::string> made;
  for (Path above = Path(key).parent_path(); !above.empty(); above = above.parent_path()) {
    if (store.has(join_key(above.native(), format == 3 ? "zarr.json" : ".zgroup"))) continue;
    write_node(store, made.emplace_back(above), make_group(format, Json::Object{}));
  }
  return made;
}

std::vector<Ancestor> ancestors_of(const Path& folder, std::size_t most) {
  std::vector<Ancestor> ancestors;
  const Path own = without_trailing_slash(std::filesystem::absolute(folder).lexically_normal());
  try {
    for (Path at = own; at.has_relative_path() && ancestors.size() < most;) {
      at = at.parent_path();
      auto node = read_node(*open_store(at), "");
      if (!node || node->is_array) break;
      ancestors.push_back({at, std::move(*node), own.lexically_relative(at)});
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The node itself can be used, whatever is wrong above it.
  }
  return ancestors;
}

void update_node(const Path& folder, Node node, const std::vector<std::string>& changed,
                 std::size_t most_above) {
  const StorePtr store = open_folder_store(folder);
  if (node.format == 3) {
    if (!node.document["consolidated_metadata"].is_null())
      refresh_copies(*store, 3, node.document.member("consolidated_metadata"), changed);
    put_durably(*store, "zarr.json", with_attributes(node));
  } else {
    put_durably(*store, ".zattrs", node.attributes);
    std::vector<std::string> keys = changed;
    keys.emplace_back();
    update_copies(*store, std::move(node), keys);
  }
  for (Ancestor& ancestor : ancestors_of(folder, most_above)) {
    std::vector<std::string> keys{ancestor.key};
    for (const std::string& key : changed) keys.push_back(join_key(ancestor.key, key));
    update_copies(*open_folder_store(ancestor.folder), std::move(ancestor.node), keys);
  }
}

bool is_incidental(std::string_view name) {
  return is_metadata_name(name) || name == ".DS_Store" || name == "Thumbs.db" ||
         name == "desktop.ini" || name.ends_with(".partial");
}

bool is_metadata_name(std::string_view name) {
  return name == "zarr.json" || name == ".zarray" || name == ".zgroup" || name == ".zattrs" ||
         name == ".zmetadata";
}

}  // namespace voxmill::zarr
