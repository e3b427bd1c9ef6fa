#include "zarr/copy.h"

#include <set>

#include "base/error.h"
#include "zarr/codecs/data_type.h"
#include "zarr/new_array.h"

namespace voxmill::zarr {
namespace {

Json v3_compressor(Json config, Index item_size) {
  const std::string id = config["id"].string("the compressor's id");
  config.erase("id");
  if (id == "blosc") {
    Index shuffle = config["shuffle"].integer("the shuffle");
    if (shuffle < 0) shuffle = item_size == 1 ? 2 : 1;
    config.member("shuffle") = shuffle == 0 ? "noshuffle" : shuffle == 1 ? "shuffle" : "bitshuffle";
    config.member("typesize") = item_size;
    if (config["blocksize"].is_null()) config.member("blocksize") = 0;
  }
  if (id == "zstd" && config["checksum"].is_null()) config.member("checksum") = false;
  const bool core = id == "blosc" || id == "zstd" || id == "gzip";
  return named(core ? id : "numcodecs." + id, config.object("the compressor"));
}

/// Describes an array of Zarr v2 in the metadata of v3. Throws if v3 cannot describe it.
Json upgraded_document(const Json& old) {
  const std::string type = old["dtype"].string("the dtype");
  const Json::Array& filters = old["filters"].items();
  const std::size_t dimensions = old["shape"].items().size();
  Json codecs = Json::Array{};
  if (old["order"] == Json("F") && dimensions > 1) {
    Json order;
    for (std::size_t axis = dimensions; axis-- > 0;) order.push_back(axis);
    codecs.push_back(named("transpose", {{"order", order}}));
  }
  Json data_type;
  Json fill = old["fill_value"].string_or("");
  Index size = 1;
  if (filters.size() == 1 && filters[0]["id"] == Json("vlen-utf8")) {
    data_type = "string";
    codecs.push_back(named("vlen-utf8", {}));
  } else if (!filters.empty()) {
    fail(ErrorKind::unsupported, "version 3 has no filters.");
  } else {
    if (type.size() > 2 && type[1] == 'U') {
      size = 4 * to_integer(type.substr(2, 9)).value_or(0);
      data_type = named("fixed_length_utf32", {{"length_bytes", size}});
    } else {
      const DType dtype = parse_data_type(old["dtype"]).dtype;
      size = item_size(dtype);
      data_type = dtype_name(dtype);
      fill = old["fill_value"].is_null() ? make_fill_value(0, dtype) : old["fill_value"];
    }
    codecs.push_back(named("bytes", {{"endian", type[0] == '>' ? "big" : "little"}}));
  }
  if (!old["compressor"].is_null()) codecs.push_back(v3_compressor(old["compressor"], size));
  return Json::Object{{"zarr_format", 3},
                      {"node_type", "array"},
                      {"shape", old["shape"]},
                      {"data_type", data_type},
                      {"chunk_grid", named("regular", {{"chunk_shape", old["chunks"]}})},
                      {"chunk_key_encoding",
                       named("v2", {{"separator", old["dimension_separator"].string_or(".")}})},
                      {"fill_value", fill},
                      {"codecs", codecs}};
}

void copy_object(const Store& from, const Store& to, const std::string& key,
                 const std::function<void()>& tick) {
  const auto blob = from.open(key);
  if (!blob) fail(ErrorKind::not_found, "{}: it is gone.", from.name(key));
  const auto upload = to.create(key);
  std::vector<std::byte> piece(std::min(blob->size(), mebibyte));
  for (Index at = 0; at < blob->size(); at += mebibyte) {
    tick();
    const Bytes bytes = Bytes(piece).first(std::min(mebibyte, blob->size() - at));
    naming(from.name(key), [&] { blob->read(at, bytes); });
    upload->write(at, bytes);
  }
  upload->commit();
}

}  // namespace

std::optional<std::string> copy_member(const Store& from, const Store& to, const std::string& key,
                                       int format, const std::function<void()>& tick) {
  std::set<std::string> folders;
  from.for_each_object(key, [&](const std::string& object) {
    copy_object(from, to, object, tick);
    const Path path = object;
    if (object != key && is_metadata_name(path.filename().native()))
      folders.insert(path.parent_path());
  });
  if (from.can_list() && folders.empty() && !from.has(key) && from.list("").empty()) {
    fail(ErrorKind::io,
         "{}: it was moved, removed or unmounted during the run. Put it back, and run the command "
         "again.",
         from.name(""));
  }
  std::optional<std::string> hidden;
  for (const std::string& folder : folders) {
    try {
      const auto node = read_node(from, folder);
      if (!node || node->format == format) continue;
      if (!node->is_array) {
        write_node(to, folder, make_group(format, node->attributes));
      } else if (format == 3) {
        write_node(to, folder, {3, true, upgraded_document(node->document), node->attributes});
      } else if (!from.has(join_key(folder, ".zarray"))) {
        hidden = hidden.value_or(folder);  // Version 2 has other names for chunks.
      }
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::io) throw;
      hidden = hidden.value_or(folder);
    }
  }
  return hidden;
}

}  // namespace voxmill::zarr
