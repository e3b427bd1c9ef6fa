#include "base/dtype.h"

#include "base/error.h"

namespace voxmill {
namespace {

struct Entry {
  std::string_view name;
  char kind;
  std::int64_t size;
};

// In the order of DType.
constexpr std::array<Entry, 14> entries{{
    {"bool", 'b', 1},
    {"uint8", 'u', 1},
    {"int8", 'i', 1},
    {"uint16", 'u', 2},
    {"int16", 'i', 2},
    {"uint32", 'u', 4},
    {"int32", 'i', 4},
    {"uint64", 'u', 8},
    {"int64", 'i', 8},
    {"float16", 'f', 2},
    {"float32", 'f', 4},
    {"float64", 'f', 8},
    {"complex64", 'c', 8},
    {"complex128", 'c', 16},
}};

const Entry& entry(DType dtype) {
  return entries.at(static_cast<std::size_t>(dtype));
}

template <class Matches>
std::optional<DType> find_entry(const Matches& matches) {
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (matches(entries[i])) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace

std::string_view dtype_name(DType dtype) {
  return entry(dtype).name;
}

std::int64_t item_size(DType dtype) {
  return entry(dtype).size;
}

char dtype_kind(DType dtype) {
  return entry(dtype).kind;
}

std::optional<DType> find_dtype(char kind, std::int64_t size) {
  return find_entry([&](const Entry& e) { return e.kind == kind && e.size == size; });
}

std::optional<DType> find_dtype(std::string_view name) {
  return find_entry([&](const Entry& e) { return e.name == name; });
}

DType parse_dtype(std::string_view name) {
  if (const auto dtype = find_dtype(name)) return *dtype;
  fail(ErrorKind::invalid_argument,
       "unknown dtype '{}'. Use bool, uint8 to uint64, int8 to int64, or float16 to float64.",
       name);
}

void require_real(DType dtype) {
  if (is_complex(dtype)) {
    fail(ErrorKind::unsupported, "this needs real numbers, and the voxels are {}.",
         dtype_name(dtype));
  }
}

std::pair<double, double> integer_range(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  const double span = std::ldexp(1.0, static_cast<int>(8 * item_size(dtype)));
  if (dtype_kind(dtype) == 'u') return {0, span - 1};
  return {-span / 2, span / 2 - 1};
}

}  // namespace voxmill
