// An EM file is a header of 512 bytes, and then the voxels with x running fastest.

#include "formats/em/em.h"

#include "base/bytes.h"
#include "base/error.h"
#include "volume/raw.h"

namespace voxmill {
namespace {

constexpr Index em_header_bytes = 512;
constexpr std::size_t em_lengths_at = 4;
constexpr std::size_t em_pixel_size_at = 120;
constexpr std::int32_t em_longest_side = 1 << 24;

struct EmHeader {
  RawArray array{em_header_bytes};
  DType dtype = DType::float32;
  double pixel_size = 0;

  /// It is no integer, since the lengths in a damaged header may overflow one.
  double file_bytes() const {
    auto bytes = static_cast<double>(item_size(dtype));
    for (const Index length : array.shape) bytes *= static_cast<double>(length);
    return bytes + em_header_bytes;
  }
};

std::optional<DType> em_dtype(char code) {
  switch (code) {
    case 1:
      return DType::int8;
    case 2:
      return DType::int16;
    case 4:
      return DType::int32;
    case 5:
      return DType::float32;
    case 8:
      return DType::complex64;
    case 9:
      return DType::float64;
    case 10:
      return DType::complex128;
    default:
      return std::nullopt;
  }
}

std::optional<EmHeader> parse_em_header(std::string_view start) {
  if (start.size() < em_pixel_size_at + 4) return std::nullopt;
  // The first byte names the machine that wrote the file. 1 is a VAX, and 6 is a PC.
  const auto machine = static_cast<unsigned char>(start[0]);
  const std::optional<DType> dtype = em_dtype(start[3]);
  if (machine > 6 || !dtype) return std::nullopt;
  EmHeader header{.dtype = *dtype};
  header.array.swapped = machine != 1 && machine != 6;
  const auto number_at = [&](std::size_t at) {
    return load<std::int32_t>(bytes_of(start).subspan(at).data(), header.array.swapped);
  };
  for (int i = 0; i < 3; ++i) {
    const std::int32_t length = number_at(em_lengths_at + 4 * static_cast<std::size_t>(i));
    if (length < 1 || length >= em_longest_side) return std::nullopt;
    header.array.shape.at(axis_x - i) = length;
  }
  header.pixel_size = number_at(em_pixel_size_at) / 1000.0;
  return header;
}

/// The header has no signature, so the ending or the file's exact size must agree with it.
bool is_em(const Path& file, std::string_view start) {
  const std::optional<EmHeader> header = parse_em_header(start);
  return header && (to_lower(file.extension().native()) == ".em" ||
                    header->file_bytes() == static_cast<double>(File::open(file).size()));
}

class EmReader final : public Reader {
 public:
  EmReader(const Path& path, const RawArray& array) : file_(File::open(path)), array_(array) {}

  void read(const View& out, Worker& worker) override {
    read_raw([this](Index offset, Bytes bytes) { file_.read(offset, bytes); }, array_, out, worker);
  }

 private:
  File file_;
  RawArray array_;
};

class EmSource final : public Source {
 public:
  EmSource(Path path, const RawArray& array, DType dtype)
      : Source({array.shape, dtype, raw_grain(array.shape, dtype), true, raw_needs}),
        path_(std::move(path)),
        array_(array) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<EmReader>(path_, array_);
  }

 private:
  Path path_;
  RawArray array_;
};

StoredImage open_em(const OpenRequest& request) {
  const File file = File::open(request.path);
  const std::optional<EmHeader> header = parse_em_header(file.read_start(em_header_bytes));
  if (!header) fail(ErrorKind::corrupt, "this is not an EM file.");
  if (header->file_bytes() > static_cast<double>(file.size()))
    fail(ErrorKind::corrupt,
         "the file is truncated: it has {} bytes, and its EM header describes {:.0f}.", file.size(),
         header->file_bytes());
  check_size(header->array.shape, item_size(header->dtype));
  StoredImage image{
      .format = "em",
      .details = "EM",
      .source = std::make_shared<EmSource>(request.path, header->array, header->dtype)};
  const bool has_size = header->pixel_size > 0;
  for (const char letter : std::string_view(header->array.shape[axis_z] > 1 ? "zyx" : "yx"))
    image.dimensions.push_back(has_size ? Dimension{letter, header->pixel_size, 0, "angstrom"}
                                        : Dimension{letter});
  if (has_size && request.options.voxel_size.empty())
    image.notes.push_back(make_note(
        "em_pixel_size",
        "the EM header has a pixel size of {} and no unit. It is taken as angstroms, as Warp does. "
        "For another size, pass `voxel_size=`.",
        header->pixel_size));
  return image;
}

}  // namespace

constinit const Format em_format{
    .name = "EM", .endings = ".em", .recognises = is_em, .open_file = open_em};

}  // namespace voxmill
