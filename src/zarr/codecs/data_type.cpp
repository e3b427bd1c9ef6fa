#include "zarr/codecs/data_type.h"

#include <charconv>

#include "base/bytes.h"
#include "base/error.h"

namespace voxmill::zarr {
namespace {

[[noreturn]] void fail_fill_value(const Json& value, DType dtype) {
  const std::string text = value.dump();
  fail(ErrorKind::corrupt, "the fill value {:.60} is no {}.", text.substr(0, text.find('\n')),
       dtype_name(dtype));
}

/// An integer type must hold the value exactly, as the nearest integer would be a wrong voxel.
template <class T, class Value>
bool holds(Value value) {
  if constexpr (!std::is_integral_v<T> || std::is_same_v<T, bool>) {
    return true;
  } else if constexpr (std::is_integral_v<Value>) {
    return std::in_range<T>(value);
  } else {
    return static_cast<double>(cast_voxel<T>(value)) == value;
  }
}

void parse_real_fill(const Json& value, DType dtype, std::byte* out) {
  const std::string text = value.string_or("");
  if (text.starts_with("0x")) {
    std::uint64_t bits = 0;
    const char* const end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + 2, end, bits, 16);
    if (parsed.ec != std::errc() || parsed.ptr != end ||
        std::cmp_greater(std::bit_width(bits), 8 * item_size(dtype)))
      fail_fill_value(value, dtype);
    std::memcpy(out, &bits, item_size(dtype));
    return;
  }
  visit_real(dtype, [&]<class T>(T) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const auto put = [&](auto given) {
      if (dtype != DType::boolean && !holds<T>(given)) fail_fill_value(value, dtype);
      store(out, cast_voxel<T>(given));
    };
    if (value.is_bool()) {
      put(value.is_true() ? 1 : 0);
    } else if (value.is_integer() && value.real("") > 0) {
      put(value.unsigned_integer(""));
    } else if (value.is_integer()) {
      put(value.integer(""));
    } else if (value.is_number()) {
      put(value.real(""));
    } else if (text == "NaN") {
      put(std::numeric_limits<double>::quiet_NaN());
    } else if (text == "Infinity" || text == "-Infinity") {
      put(text == "Infinity" ? infinity : -infinity);
    } else if (const auto number = to_real(text)) {
      put(*number);
    } else {
      fail_fill_value(value, dtype);
    }
  });
}

}  // namespace

StoredType parse_data_type(const Json& name) {
  const std::string text = name.is_object() ? name["name"].string_or("") : name.string_or("");
  if (const auto dtype = find_dtype(text)) return {*dtype};
  const std::size_t kind = text.find_first_not_of("<>|=");
  if (kind <= 1) {
    if (const auto size = to_integer(text.substr(kind + 1))) {
      if (const auto dtype = find_dtype(text[kind], *size)) return {*dtype, text[0] == '>'};
    }
  }
  if (name.is_null()) fail(ErrorKind::corrupt, "the array has no data type.");
  fail(ErrorKind::unsupported, "the data type '{}' is not one of the numeric types that are read.",
       name.is_array() ? "structured" : text);
}

std::string type_string(DType dtype) {
  return fmt::format("{}{}{}", item_size(dtype) == 1 ? '|' : '<', dtype_kind(dtype),
                     item_size(dtype));
}

Voxel parse_fill_value(const Json& value, DType dtype) {
  Voxel voxel{};
  if (value.is_null()) return voxel;
  if (!is_complex(dtype)) {
    parse_real_fill(value, dtype, voxel.data());
    return voxel;
  }
  const DType part = dtype == DType::complex64 ? DType::float32 : DType::float64;
  if (value.is_array() && value.items().size() != 2) fail_fill_value(value, dtype);
  parse_real_fill(value.is_array() ? value.items()[0] : value, part, voxel.data());
  if (value.is_array()) parse_real_fill(value.items()[1], part, &voxel[item_size(part)]);
  return voxel;
}

Json make_fill_value(double value, DType dtype) {
  if (is_complex(dtype)) return Json::Array{make_fill_value(value, DType::float64), 0.0};
  if (dtype_kind(dtype) == 'f') {
    if (std::isnan(value)) return "NaN";
    return std::isinf(value) ? Json(value > 0 ? "Infinity" : "-Infinity") : Json(value);
  }
  const auto [low, high] = integer_range(dtype);
  if (!(value >= low && value <= high && value == std::floor(value)))
    fail(ErrorKind::mismatch, "the fill value {} is no {}.", value, dtype_name(dtype));
  if (dtype == DType::boolean) return value != 0;
  return dtype == DType::uint64 ? Json(cast_voxel<std::uint64_t>(value))
                                : Json(cast_voxel<std::int64_t>(value));
}

}  // namespace voxmill::zarr
