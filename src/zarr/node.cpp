#include "zarr/node.h"

#include "base/bytes.h"
#include "base/error.h"

namespace voxmill::zarr {
namespace {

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

Json with_attributes(const Node& node) {
  Json document = node.document;
  document.member("attributes") = node.attributes;
  return document;
}

void put_durably(const Store& store, std::string_view key, const Json& document) {
  store.put_durably(key, bytes_of(document.dump()));
}

}  // namespace

std::optional<Node> read_node(const Store& store, std::string_view key) {
  if (auto document = read_object(store, key, "zarr.json")) {
    const std::string type = (*document)["node_type"].string_or("");
    if ((*document)["zarr_format"] != Json(3) || (type != "array" && type != "group")) {
      fail(ErrorKind::corrupt, "{}: it needs a zarr_format of 3 and a node_type of array or group.",
           store.name(join_key(key, "zarr.json")));
    }
    Node node{3, type == "array", *document};
    if ((*document)["attributes"].is_object()) node.attributes = (*document)["attributes"];
    node.document.erase("attributes");
    return node;
  }
  const auto array = read_object(store, key, ".zarray");
  const auto group = array ? std::nullopt : read_object(store, key, ".zgroup");
  const auto attributes = read_object(store, key, ".zattrs");
  if (!array && !group && !attributes) return std::nullopt;
  return Node{2, array.has_value(), array.value_or(group.value_or(Json())),
              attributes.value_or(Json::Object{})};
}

Node make_group(int format, Json attributes) {
  Json document = Json::Object{{"zarr_format", format}};
  if (format == 3) document.member("node_type") = "group";
  return {format, false, document, std::move(attributes)};
}

void write_node(const Store& store, std::string_view key, const Node& node) {
  const auto put = [&](std::string_view name, const Json& document) {
    store.put(join_key(key, name), bytes_of(document.dump()));
  };
  if (node.format == 3) {
    put("zarr.json", with_attributes(node));
    return;
  }
  put(node.is_array ? ".zarray" : ".zgroup", node.document);
  if (node.attributes != Json(Json::Object{})) put(".zattrs", node.attributes);
}

void update_group(const Store& store, Node group, const std::vector<std::string>& changed) {
  if (group.format == 3) {
    if (group.document["consolidated_metadata"]["metadata"].is_object()) {
      Json& copies = group.document.member("consolidated_metadata").member("metadata");
      for (const std::string& key : changed) {
        copies.erase(key);
        if (const auto node = read_node(store, key)) copies.member(key) = with_attributes(*node);
      }
    }
    put_durably(store, "zarr.json", with_attributes(group));
    return;
  }
  auto consolidated = read_object(store, "", ".zmetadata");
  put_durably(store, ".zattrs", group.attributes);
  if (!consolidated) return;
  Json& copies = consolidated->member("metadata");
  copies.member(".zattrs") = group.attributes;
  for (const std::string& key : changed) {
    for (const std::string_view name : {".zarray", ".zattrs"}) {
      copies.erase(join_key(key, name));
      if (auto copy = read_object(store, key, name)) copies.member(join_key(key, name)) = *copy;
    }
  }
  put_durably(store, ".zmetadata", *consolidated);
}

bool is_metadata_name(std::string_view name) {
  return name == "zarr.json" || name == ".zarray" || name == ".zgroup" || name == ".zattrs" ||
         name == ".zmetadata";
}

}  // namespace voxmill::zarr
