#include "zarr/array.h"

#include "base/error.h"

namespace voxmill::zarr {
namespace {

char parse_separator(const Json& value, std::string_view otherwise) {
  const std::string text = value.string_or(otherwise);
  if (text != "/" && text != ".") {
    fail(ErrorKind::corrupt, "the chunk key separator '{}' is not '/' or '.'.", text);
  }
  return text[0];
}

void refuse_extensions(const Json& document) {
  constexpr std::array<std::string_view, 10> known{
      "zarr_format",        "node_type",  "shape",  "data_type",       "chunk_grid",
      "chunk_key_encoding", "fill_value", "codecs", "dimension_names", "storage_transformers"};
  if (const auto name = unknown_extension(document, known))
    fail(ErrorKind::unsupported, "the array uses the unknown extension '{}'.", *name);
  if (!document["storage_transformers"].items().empty()) {
    fail(ErrorKind::unsupported, "arrays with storage transformers are not read.");
  }
}

void parse_v3(Array& array) {
  const Json& document = array.node.document;
  refuse_extensions(document);
  const std::string grid = document["chunk_grid"]["name"].string("the name of the chunk grid");
  if (grid != "regular") fail(ErrorKind::unsupported, "the chunk grid '{}' is not read.", grid);
  array.file = parse_lengths(document["chunk_grid"]["configuration"]["chunk_shape"],
                             array.dimensions, 1, "the chunk shape");
  const Json& keys = document["chunk_key_encoding"];
  const std::string encoding = keys.string_or(keys["name"].string_or("default"));
  if (encoding != "default" && encoding != "v2") {
    fail(ErrorKind::unsupported, "the chunk key encoding '{}' is not read.", encoding);
  }
  array.key_prefix = encoding == "default" ? "c" : "";
  array.separator =
      parse_separator(keys["configuration"]["separator"], encoding == "v2" ? "." : "/");

  const ChunkSpec file{array.dimensions, array.file, array.dtype, array.fill};
  const Json::Array& codecs = document["codecs"].array("the list of codecs");
  if (codecs.size() == 1 && codec_name(codecs[0]) == "sharding_indexed") {
    const Sharding& sharding =
        array.sharding.emplace(parse_sharding(codecs[0]["configuration"], file));
    array.chunk = sharding.chunk;
    array.codecs = sharding.codecs;
  } else {
    array.chunk = array.file;
    array.codecs = parse_v3_codecs(document["codecs"], file);
  }
}

/// Before version 2 could state its separator, OME-Zarr 0.2 and 0.3 used "/" and did not say so.
bool has_nested_chunks(const Array& array) {
  if (array.dimensions < 2) return false;
  for (const std::string& name : array.store->list(array.key)) {
    if (to_integer(name)) return true;
    if (!name.empty() && name[0] >= '0' && name[0] <= '9') return false;
  }
  return false;
}

void parse_v2(Array& array) {
  const Json& document = array.node.document;
  if (const Json& format = document["zarr_format"];
      !format.is_null() && format.integer("zarr_format") != 2)
    fail(ErrorKind::corrupt, "a .zarray needs a zarr_format of 2, not {}.", format.integer(""));
  array.file = array.chunk =
      parse_lengths(document["chunks"], array.dimensions, 1, "the chunk shape");
  const Json& stated = document["dimension_separator"];
  array.separator =
      parse_separator(stated, stated.is_null() && has_nested_chunks(array) ? "/" : ".");
  array.codecs =
      parse_v2_codecs(document, {array.dimensions, array.chunk, array.dtype, array.fill});
}

void add_codec_names(const Json& codecs, std::vector<std::string>& names) {
  for (const Json& codec : codecs.items()) {
    const bool v2 = codec["id"].is_string();
    const Json& config = v2 ? codec : codec["configuration"];
    const std::string name = v2 ? codec["id"].string_or("") : codec_name(codec);
    if (name == "sharding_indexed") {
      add_codec_names(config["codecs"], names);
    } else if (name == "blosc") {
      names.push_back("blosc-" + config["cname"].string_or("lz4"));
    } else if (name != "bytes" && !codec.is_null()) {
      names.push_back(name);
    }
  }
}

}  // namespace

std::string Array::file_key(const Shape& index) const {
  std::string name = key_prefix;
  for (int axis = rank - dimensions; axis < rank; ++axis) {
    if (!name.empty()) name += separator;
    name += fmt::format_int(index[axis]).c_str();
  }
  return join_key(key, name.empty() ? "0" : name);
}

std::string Array::describe_storage() const {
  std::vector<std::string> names;
  add_codec_names(node.document[node.format == 3 ? "codecs" : "filters"], names);
  if (node.document["compressor"].is_object()) {
    add_codec_names(Json::Array{node.document["compressor"]}, names);
  }
  if (names.empty()) names.emplace_back("uncompressed");
  names.push_back(fmt::format("chunks {}", fmt::join(own(chunk), " x ")));
  if (sharding) names.push_back(fmt::format("shards {}", fmt::join(own(file), " x ")));
  return fmt::format("{}", fmt::join(names, ", "));
}

Array parse_array(StorePtr store, std::string key, Node node) {
  Array array{std::move(store), std::move(key), std::move(node)};
  naming(array.store->name(array.key), [&] {
    const Json& document = array.node.document;
    const bool v3 = array.node.format == 3;
    const Index dimensions = std::ssize(document["shape"].array("the shape"));
    if (dimensions > rank) {
      fail(ErrorKind::unsupported, "the array has {} dimensions; at most {} are read.", dimensions,
           rank);
    }
    array.dimensions = static_cast<int>(dimensions);
    array.shape = parse_lengths(document["shape"], array.dimensions, 0, "the shape");
    array.dtype = parse_data_type(document[v3 ? "data_type" : "dtype"]).dtype;
    array.fill = parse_fill_value(document["fill_value"], array.dtype);
    (v3 ? parse_v3 : parse_v2)(array);
    const Json& names =
        v3 ? document["dimension_names"] : array.node.attributes["_ARRAY_DIMENSIONS"];
    // Of too few or too many names, none can be matched with its dimension.
    array.dimension_names.resize(dimensions);
    for (Index i = 0; i < dimensions && std::ssize(names.items()) == dimensions; ++i)
      array.dimension_names[i] = names.items()[i].string_or("");
  });
  return array;
}

Array open_array(const StorePtr& store, const std::string& key) {
  auto node = read_node(*store, key);
  if (!node || !node->is_array) {
    fail(ErrorKind::not_found, "{}: there is no Zarr array here.", store->name(key));
  }
  return parse_array(store, key, std::move(*node));
}

}  // namespace voxmill::zarr
