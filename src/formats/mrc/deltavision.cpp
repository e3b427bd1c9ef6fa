#include "formats/mrc/deltavision.h"

#include "base/bytes.h"
#include "base/error.h"
#include "formats/format.h"

namespace voxmill {
namespace {

DType deltavision_dtype(std::int32_t mode) {
  constexpr std::array<std::pair<std::int32_t, DType>, 7> modes{{
      {0, DType::uint8},
      {1, DType::int16},
      {2, DType::float32},
      {4, DType::complex64},
      {5, DType::int16},
      {6, DType::uint16},
      {7, DType::int32},
  }};
  for (const auto& [known, dtype] : modes) {
    if (known == mode) return dtype;
  }
  fail(ErrorKind::unsupported, "DeltaVision's pixel type {} is not read.", mode);
}

}  // namespace

std::optional<DeltaVision> read_deltavision(const MrcHeader& header, std::string_view bytes,
                                            bool big_endian) {
  const auto field = [&](std::size_t at) -> Index {
    return load<std::int16_t>(bytes_of(bytes).data() + at, big_endian);
  };
  constexpr Index mark = -16224;
  constexpr Index several_positions = 20;
  // An electron microscope's tilt series has this header too, with MRC's meaning.
  const Index image_type = field(160);
  if (field(96) != mark || image_type == 1 || image_type == 2 || image_type == 5)
    return std::nullopt;
  const Index times = std::max<Index>(field(180), 1);
  const Index channels = std::max<Index>(field(196), 1);
  const Index sequence = field(182);
  if (header.size[2] % (times * channels) != 0 || sequence < 0 || sequence > 2) {
    fail(ErrorKind::corrupt,
         "its DeltaVision header has {} sections in order {}, which are not {} of {}. {}",
         header.size[2], sequence, counted(times, "time"), counted(channels, "channel"),
         export_advice);
  }
  DeltaVision file{.dtype = deltavision_dtype(header.mode)};
  const Shape lengths{times, channels, header.size[2] / (times * channels), header.size[1],
                      header.size[0]};
  std::vector<Index> shape;
  constexpr std::array<std::string_view, 3> orders{"ctzyx", "tzcyx", "tczyx"};
  for (const char letter : orders.at(sequence)) {
    const auto axis = static_cast<int>(axis_names.find(letter));
    if (axis < axis_y && lengths.at(axis) == 1) continue;
    shape.push_back(lengths.at(axis));
    Dimension& dimension = file.dimensions.emplace_back(Dimension{letter});
    const float size = axis < axis_z ? 0 : header.cell.at(axis_x - axis);
    if (size > 0 && std::isfinite(size)) dimension = {letter, seven_digits(size), 0, "micrometer"};
  }
  std::ranges::copy(shape, file.shape.end() - std::ssize(shape));
  // The header has room for five wavelengths.
  for (Index c = 0; c < std::min<Index>(channels, 5) && field(198 + 2 * c) > 0; ++c)
    file.channels.push_back({.name = fmt::format("{} nm", field(198 + 2 * c)),
                             .emission = static_cast<double>(field(198 + 2 * c))});
  if (image_type == several_positions && times > 1) {
    std::string letters;
    for (const Dimension& dimension : file.dimensions) letters += dimension.letter;
    file.doubt = make_warning(
        "positions_among_times",
        "this DeltaVision file holds several stage positions among its times. {} Or, to read them "
        "as times, pass `axes={}`.",
        export_advice, letters);
  }
  return file;
}

}  // namespace voxmill
