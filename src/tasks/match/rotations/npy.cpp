#include "tasks/match/rotations/npy.h"

#include "base/bytes.h"
#include "base/error.h"
#include "tasks/match/rotations/quaternion.h"

namespace voxmill::matching {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// The header is a Python dictionary. Returns what stands after a key, between `open` and `close`.
std::string_view value_of(std::string_view header, std::string_view key, char open, char close) {
  const std::size_t start = header.find(open, header.find(':', header.find(key)));
  const std::size_t end = start == std::string_view::npos ? start : header.find(close, start + 1);
  if (end == std::string_view::npos) fail(ErrorKind::corrupt, "its header has no {}.", key);
  return trim(header.substr(start + 1, end - start - 1));
}

std::vector<Rotation> parse_npy(const File& file) {
  const std::string start = file.read_start(64 * kibibyte);
  if (!start.starts_with(magic) || start.size() < 12)
    fail(ErrorKind::unsupported, "this is not a file from numpy.save.");
  const std::byte* const bytes = bytes_of(start).data();
  const Index offset = start[6] == 1 ? 10 + Index{load<std::uint16_t>(bytes + 8)}
                                     : 12 + Index{load<std::uint32_t>(bytes + 8)};
  const std::string_view header = std::string_view(start).substr(10, offset - 10);
  const std::string_view type = value_of(header, "descr", '\'', '\'');
  const bool fortran = value_of(header, "fortran_order", ':', ',') == "True";
  const std::string_view shape = value_of(header, "shape", '(', ')');
  std::vector<Index> lengths;
  for (const std::string_view part : split(shape, ',')) {
    if (!trim(part).empty()) lengths.push_back(to_integer(trim(part)).value_or(0));
  }
  if (lengths.size() == 2) lengths.insert(lengths.begin(), 1);
  if (lengths.size() != 3 || lengths[0] < 1 || lengths[1] != lengths[2] || lengths[1] < 2 ||
      lengths[1] > 3) {
    fail(ErrorKind::mismatch, "rotations are matrices, of shape (N, 3, 3), but the shape is ({}).",
         shape);
  }
  const auto dtype =
      type.size() > 2 ? find_dtype(type[1], to_integer(type.substr(2)).value_or(0)) : std::nullopt;
  if (!dtype) fail(ErrorKind::unsupported, "its type '{}' is not a plain number.", type);
  const Index count = lengths[0];
  const Index side = lengths[1];
  if (count > (file.size() - offset) / (side * side * item_size(*dtype)))
    fail(ErrorKind::corrupt, "the file is truncated.");
  std::vector<std::byte> data(count * side * side * item_size(*dtype));
  file.read(offset, data);

  std::vector<Rotation> rotations(count, Quaternion{}.matrix());
  visit_real(*dtype, [&]<class T>(T) {
    for_each_position(Box::of({1, 1, count, side, side}), [&](const Shape& at) {
      const auto [t, c, n, i, j] = at;
      const Index place = fortran ? (j * side + i) * count + n : (n * side + i) * side + j;
      rotations[n][3 * i + j] =
          static_cast<double>(number(load<T>(&data[place * sizeof(T)], type[0] == '>')));
    });
  });
  check_rotations(rotations, false);
  return rotations;
}

}  // namespace

void write_rotations(const Path& path, const std::vector<Rotation>& rotations) {
  constexpr std::size_t length = 118;  // with the ten bytes before it, a multiple of 64
  const std::string dictionary = fmt::format(
      "{{'descr': '<f8', 'fortran_order': False, 'shape': ({}, 3, 3), }}", rotations.size());
  const std::string header = std::string(magic) + std::string{1, 0, static_cast<char>(length), 0} +
                             fmt::format("{:<{}}\n", dictionary, length - 1);
  File file = File::create(path);
  file.write(0, bytes_of(header));
  file.write(std::ssize(header), std::as_bytes(std::span(rotations)));
  file.close();
}

}  // namespace voxmill::matching

namespace voxmill {

using namespace matching;

std::vector<Rotation> read_rotations(const std::filesystem::path& path) {
  return naming(path.native(), [&] { return parse_npy(File::open(path)); });
}

}  // namespace voxmill
