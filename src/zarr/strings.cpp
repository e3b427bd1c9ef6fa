#include "zarr/strings.h"

#include "base/bytes.h"
#include "base/error.h"
#include "text/unicode.h"
#include "zarr/codecs/codec_list.h"
#include "zarr/new_array.h"

namespace voxmill::zarr {
namespace {

struct StringType {
  bool is_text = true;
  Index bytes = 0;  ///< The size of each string, or 0 if they vary.
  bool swapped = false;
};

std::optional<StringType> string_type(const Node& array) {
  const Json& type = array.document[array.format == 3 ? "data_type" : "dtype"];
  const std::string name = type.string_or(type["name"].string_or(""));
  if (name == "string") return StringType{};
  if (name == "variable_length_bytes" || name == "bytes") return StringType{false};
  if (name == "fixed_length_utf32" || name == "null_terminated_bytes") {
    return StringType{
        name == "fixed_length_utf32",
        std::clamp<Index>(type["configuration"]["length_bytes"].integer("length_bytes"), 1,
                          4 * gibibyte)};
  }
  if (name == "|O") {
    const Json::Array& filters = array.document["filters"].items();
    const std::string filter = filters.empty() ? "" : filters[0]["id"].string_or("");
    return filter == "vlen-utf8" || filter == "vlen-bytes"
               ? std::optional(StringType{filter == "vlen-utf8"})
               : std::nullopt;
  }
  const auto length = name.size() > 2 && (name[1] == 'U' || name[1] == 'S')
                          ? to_integer(name.substr(2))
                          : std::nullopt;
  if (!length) return std::nullopt;
  return StringType{name[1] == 'U',
                    std::clamp<Index>(*length, 1, gibibyte) * (name[1] == 'U' ? 4 : 1),
                    name[0] == '>'};
}

/// The array with one byte in place of each string, and with only the codecs that work on bytes.
Array as_bytes(const StorePtr& store, const std::string& key, Node node, StringType& type) {
  Json& document = node.document;
  const bool v3 = node.format == 3;
  document.member(v3 ? "data_type" : "dtype") = "uint8";
  document.member("fill_value") = 0;
  Json* codecs = &document.member(v3 ? "codecs" : "filters");
  if (v3 && codecs->items().size() == 1 && codec_name(codecs->items()[0]) == "sharding_indexed")
    codecs = &codecs->element(0).member("configuration").member("codecs");
  Json::Array kept;
  for (const Json& codec : codecs->items()) {
    const std::string name = v3 ? codec_name(codec) : codec["id"].string_or("");
    if (name == "sharding_indexed" || name == "transpose")
      fail(ErrorKind::unsupported, "{}: strings with the codec {} are not read.", store->name(key),
           name);
    if (name == "bytes") type.swapped = codec["configuration"]["endian"] == Json("big");
    if (name != "bytes" && !name.starts_with("vlen-")) kept.push_back(codec);
  }
  *codecs = kept;
  if (document["order"] == Json("F") && document["shape"].items().size() > 1)
    fail(ErrorKind::unsupported, "{}: strings in F order are not read.", store->name(key));
  return parse_array(store, key, std::move(node));
}

/// Both versions of Zarr state a fill value of bytes in Base64, and version 3 may list the bytes
/// instead.
std::string parse_fill(const Json& value, const StringType& type) {
  if (type.is_text) return value.string_or("");
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  for (const Json& byte : value.items()) bytes += static_cast<char>(byte.integer("the fill value"));
  std::size_t bits = 0;
  unsigned count = 0;
  for (const char c : value.string_or("")) {
    if (c == '=') break;
    const std::size_t digit = digits.find(c);
    if (digit == std::string_view::npos)
      fail(ErrorKind::corrupt, "the fill value is not in Base64.");
    bits = (bits << 6U) | digit;
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

std::vector<std::string> split_chunk(std::string bytes, const StringType& type, Index count) {
  if (type.swapped && type.is_text) swap_bytes(std::as_writable_bytes(std::span(bytes)), 4);
  std::string_view rest = bytes;
  const auto take = [&](Index size) {
    if (size > std::ssize(rest)) fail_decoding("string", "it ends too soon");
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  };
  const auto length = [&] { return Index{load<std::uint32_t>(bytes_of(take(4)).data())}; };
  if (type.bytes == 0 && length() != count)
    fail_decoding("string", "it holds another number of them");
  std::vector<std::string> values;
  for (Index i = 0; i < count; ++i) {
    std::string& value = values.emplace_back(take(type.bytes > 0 ? type.bytes : length()));
    if (type.bytes == 0) continue;
    if (type.is_text) {
      std::u32string wide(value.size() / 4, 0);
      std::memcpy(wide.data(), value.data(), 4 * wide.size());
      value = to_utf8(wide);
    }
    value.resize(value.find_last_not_of('\0') + 1);
  }
  if (type.bytes > 0 && !rest.empty()) fail_decoding("string", "it holds more than one chunk");
  return values;
}

}  // namespace

bool holds_strings(const Node& array) {
  return string_type(array).has_value();
}

Strings read_strings(const StorePtr& store, const std::string& key, Node array,
                     const std::function<void(const Array&, Index)>& admit) {
  StringType type = string_type(array).value_or(StringType{});
  const std::string fill =
      naming(store->name(key), [&] { return parse_fill(array.document["fill_value"], type); });
  const Array bytes = as_bytes(store, key, std::move(array), type);
  admit(bytes, Index{sizeof(std::string)} + std::max(type.bytes, std::ssize(fill)));
  const Box all = Box::of(bytes.shape);
  Strings strings{bytes.own(bytes.shape), std::vector<std::string>(all.size(), fill), type.is_text,
                  type.bytes / (type.is_text ? 4 : 1)};
  const Grid chunks{bytes.chunk};
  for_each_position(chunks.cells(all), [&](const Shape& index) {
    const Box chunk = chunks.box(index);
    const Shape file = Grid{bytes.file}.cells(chunk).begin;
    const auto blob = store->open(bytes.file_key(file));
    if (!blob) return;
    Extent extent{0, static_cast<std::uint64_t>(blob->size())};
    if (const auto& sharding = bytes.sharding) {
      Scratch scratch;
      extent = sharding->read_index(
          *blob, scratch)[Grid{sharding->chunks_per_shard}.box(file).offset(index)];
    }
    if (extent.is_absent()) return;
    std::vector<std::string> values = naming(store->name(bytes.file_key(file)), [&] {
      std::string stored(extent.size, '\0');
      blob->read(static_cast<Index>(extent.offset), std::as_writable_bytes(std::span(stored)));
      return split_chunk(
          bytes.codecs.decode_unsized(std::move(stored), chunk.size() * (type.bytes + 16)), type,
          chunk.size());
    });
    for_each_position(intersect(chunk, all), [&](const Shape& at) {
      strings.values[all.offset(at)] = std::move(values[chunk.offset(at)]);
    });
  });
  return strings;
}

void make_strings(Node& array, bool is_text, Index width) {
  array.document.member("fill_value") = "";
  if (array.format == 2) {
    array.document.member("dtype") = fmt::format("{}{}", is_text ? "<U" : "|S", width);
    return;
  }
  array.document.member("data_type") =
      named(is_text ? "fixed_length_utf32" : "null_terminated_bytes",
            {{"length_bytes", width * (is_text ? 4 : 1)}});
}

}  // namespace voxmill::zarr
