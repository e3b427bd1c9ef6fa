#include "formats/frames/fits_file.h"

#include <fitsio.h>

#include "base/error.h"
#include "formats/frames/file_axes.h"
#include "formats/measures.h"
#include "volume/units.h"

namespace voxmill {
namespace {

constexpr std::string_view fits_signature = "SIMPLE  =";
constexpr Index fits_block_bytes = 2880;
constexpr int most_fits_units = 100'000;
constexpr int most_fits_axes = 9;

int cfitsio_type(DType dtype) {
  constexpr std::array<std::pair<DType, int>, 9> types{{{DType::uint8, TBYTE},
                                                        {DType::int8, TSBYTE},
                                                        {DType::uint16, TUSHORT},
                                                        {DType::int16, TSHORT},
                                                        {DType::uint32, TUINT},
                                                        {DType::int32, TINT},
                                                        {DType::uint64, TULONGLONG},
                                                        {DType::int64, TLONGLONG},
                                                        {DType::float32, TFLOAT}}};
  for (const auto& [known, type] : types) {
    if (known == dtype) return type;
  }
  return TDOUBLE;
}

/// FITS has unsigned bytes and signed wider integers, and BZERO shifts them to the other kind. Any
/// other scaling gives floats, which are as wide as astropy makes them.
void choose_fits_dtype(FitsImage& image, int bits, double zero, double scale) {
  const Index size = std::abs(bits) / 8;
  const double shift = bits == 8 ? -128 : std::ldexp(1.0, bits - 1);
  image.has_flipped_sign = bits > 0 && scale == 1 && zero == shift;
  const bool is_scaled = !image.has_flipped_sign && (scale != 1 || zero != 0);
  const char kind = (bits == 8) != image.has_flipped_sign ? 'u' : 'i';
  const auto dtype = bits < 0
                         ? find_dtype('f', size)
                         : (is_scaled ? find_dtype('f', size > 2 ? 8 : 4) : find_dtype(kind, size));
  if (!dtype) fail(ErrorKind::corrupt, "its BITPIX is {}, which FITS does not have.", bits);
  image.dtype = *dtype;
  image.marks_blanks = bits > 0 && is_scaled;
  if (is_scaled) image.raw_offset = -1;
}

/// Whether an extension begins at `offset`, as anything else may follow the last unit. Throws for
/// the lengths of a compressed image that the library would divide by although they are 0.
bool is_sound_extension(const File& file, Index offset) {
  const Index size = file.size();
  std::array<char, 80> stored{};
  const std::string_view card(stored.data(), stored.size());
  bool is_rice = false;
  bool lacks_block_size = false;
  if (offset <= 0 || offset > size - std::ssize(card)) return false;
  for (Index at = offset; at <= size - std::ssize(card); at += std::ssize(card)) {
    file.read(at, std::as_writable_bytes(std::span(stored)));
    if (at == offset && !card.starts_with("XTENSION")) return false;
    const std::string key =
        to_lower(trim(card.substr(0, std::min<std::size_t>(card.find('='), 8))));
    if (key == "end") break;
    const std::string_view value = trim(card.substr(card.find('=') + 1));
    const bool is_positive = to_real(value.substr(0, value.find_first_of(" /"))).value_or(0) >= 1;
    is_rice = is_rice || (key == "zcmptype" && value.starts_with("'RICE"));
    lacks_block_size = lacks_block_size || (key == "zval1" && !is_positive);
    if ((is_rice && lacks_block_size) ||
        (!is_positive && (key.starts_with("znaxis") || key.starts_with("ztile"))))
      fail(ErrorKind::corrupt, "the FITS file is damaged: a compressed image has a length of 0.");
  }
  return true;
}

}  // namespace

struct FitsFile::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    int ignored = 0;
    if (file != nullptr) fits_close_file(file, &ignored);
  }

  /// Calls a function of the library, whose last argument takes the status.
  template <class Function, class... Arguments>
  void call(Function function, Arguments... arguments) const {
    int status = 0;
    if (function(arguments..., &status) == 0) return;
    std::array<char, FLEN_STATUS> text{};
    fits_get_errstatus(status, text.data());
    fail(ErrorKind::corrupt, "{}: the FITS file is {}: {}.", name,
         status == END_OF_FILE || status == READ_ERROR ? "truncated" : "damaged", text.data());
  }

  std::string text(const std::string& key) const {
    std::array<char, FLEN_VALUE> value{};
    int status = 0;
    fits_read_key(file, TSTRING, key.c_str(), value.data(), nullptr, &status);
    return status == 0 ? valid_utf8(trim(value.data())) : "";
  }

  std::optional<double> number(const std::string& key) const {
    double value = 0;
    int status = 0;
    fits_read_key(file, TDOUBLE, key.c_str(), &value, nullptr, &status);
    return status == 0 && std::isfinite(value) ? std::optional(value) : std::nullopt;
  }

  /// Returns the lengths of the current unit, x first. There are none unless it holds an image.
  std::vector<Index> lengths(int& bits) const {
    int type = 0;
    call(fits_get_hdu_type, file, &type);
    if (type != IMAGE_HDU) return {};
    std::array<LONGLONG, most_fits_axes> all{};
    int count = 0;
    call(fits_get_img_paramll, file, most_fits_axes, &bits, &count, all.data());
    if (count > most_fits_axes)
      fail(ErrorKind::unsupported, "{}: the image has {} dimensions; at most {} are read.", name,
           count, rank);
    std::vector<Index> own(all.begin(), all.begin() + count);
    if (count < 2 || std::ranges::min(own) < 1) return {};
    return own;
  }

  void describe_tiles(FitsImage& image) const {
    const auto tile = [&](int axis, Index most) {
      const double length = number(fmt::format("ZTILE{}", axis)).value_or(1);
      return static_cast<Index>(std::clamp(length, 1.0, static_cast<double>(most)));
    };
    image.compression = text("ZCMPTYPE");
    image.raw_offset = -1;
    image.tile_height = tile(2, image.lengths[image.lengths.size() - 2]);
    for (int axis = 3; axis <= std::ssize(image.lengths); ++axis)
      image.tile_planes *= tile(axis, image.lengths[image.lengths.size() - axis]);
    // Floats that were rounded to integers have a scale for each tile, or one for all.
    int column = 0;
    int status = 0;
    std::string key = "ZSCALE";
    fits_get_colnum(file, CASEINSEN, key.data(), &column, &status);
    if (dtype_kind(image.dtype) == 'f' && (status == 0 || number(key))) image.marks_blanks = true;
  }

  std::string name;
  Index size = 0;
  fitsfile* file = nullptr;
};

FitsFile::FitsFile(const Path& path) : state_(std::make_unique<State>()) {
  state_->name = path.native();
  // The library would unpack a gzipped file into memory, and try other endings for a missing one.
  const File file = File::open(path);
  state_->size = file.size();
  const std::string start = file.read_start(std::ssize(fits_signature));
  if (start.starts_with("\x1f\x8b")) {
    fail(ErrorKind::unsupported, "{}: it is gzipped FITS, which is not read. Unzip it.",
         path.native());
  }
  if (start != fits_signature)
    fail(ErrorKind::corrupt, "{}: it does not begin as a FITS file does.", path.native());
  // This call takes no URL and no filter in brackets, and an absolute name cannot begin with a
  // tilde.
  const Path absolute = std::filesystem::absolute(path);
  state_->call(fits_open_diskfile, &state_->file, absolute.c_str(), READONLY);
}

FitsFile::~FitsFile() = default;

std::vector<int> FitsFile::image_units(Index most) {
  std::vector<int> units;
  for (int unit = 1; std::ssize(units) < most; ++unit) {
    if (unit > most_fits_units)
      fail(ErrorKind::unsupported, "{}: it has more units than the limit of {}.", state_->name,
           most_fits_units);
    state_->call(fits_movabs_hdu, state_->file, unit, nullptr);
    if (int bits = 0; !state_->lengths(bits).empty()) units.push_back(unit);
    LONGLONG end = 0;
    state_->call(fits_get_hduaddrll, state_->file, nullptr, nullptr, &end);
    if (!naming(state_->name, [&] { return is_sound_extension(File::open(state_->name), end); }))
      break;
  }
  return units;
}

FitsImage FitsFile::describe(int unit) {
  const State& state = *state_;
  state.call(fits_movabs_hdu, state.file, unit, nullptr);
  int bits = 0;
  std::vector<Index> lengths = state.lengths(bits);
  if (lengths.empty())
    fail(ErrorKind::io, "{}: the file has changed since it was opened.", state.name);
  while (lengths.size() > 2 && lengths.back() == 1) lengths.pop_back();
  LONGLONG begin = 0;
  LONGLONG end = 0;
  state.call(fits_get_hduaddrll, state.file, nullptr, &begin, &end);
  FitsImage image{.unit = unit,
                  .lengths = {lengths.rbegin(), lengths.rend()},
                  .raw_offset = begin,
                  .date = state.text("DATE-OBS"),
                  .name = state.text("EXTNAME")};
  const Index voxels = naming(state.name, [&] {
    choose_fits_dtype(image, bits, state.number("BZERO").value_or(0),
                      state.number("BSCALE").value_or(1));
    return product(shape_of_lengths(image.lengths, image.dtype));
  });
  int status = 0;
  if (fits_is_compressed_image(state.file, &status) != 0) state.describe_tiles(image);
  if (image.name == "COMPRESSED_IMAGE") image.name.clear();
  // Some cameras do not fill up the last block.
  const Index needed = image.compression.empty() ? begin + voxels * (std::abs(bits) / 8)
                                                 : end - fits_block_bytes + 1;
  if (state.size < needed) {
    fail(ErrorKind::corrupt,
         "{}: the file is truncated: it has {} bytes, and its FITS header describes {}.",
         state.name, state.size, needed);
  }
  for (std::size_t axis = lengths.size(); axis > 0; --axis) {
    Dimension& dimension = image.dimensions.emplace_back();
    const std::string name = state.text(fmt::format("CUNIT{}", axis));
    // A third axis with a unit of length is more often a spectrum than a depth.
    if (axis <= 2 && length_unit(name))
      set_spacing(dimension, std::abs(state.number(fmt::format("CDELT{}", axis)).value_or(0)),
                  name);
  }
  for (const char* const key : {"EXPOSURE", "EXPTIME"}) {
    if (const auto seconds = state.number(key); seconds > 0) image.exposure = seconds;
  }
  if (image.date.find('T') == std::string::npos) image.date += "T" + state.text("TIME-OBS");
  return image;
}

void FitsFile::read_rows(const FitsImage& image, Index plane, Range rows, Bytes out) {
  const Index width = image.lengths.back();
  const Index height = image.lengths[image.lengths.size() - 2];
  std::array<long, most_fits_axes> first{};
  first.fill(1);
  std::array<long, most_fits_axes> steps = first;
  for (std::size_t axis = 2; axis < image.lengths.size(); ++axis) {
    const Index length = image.lengths[image.lengths.size() - 1 - axis];
    first.at(axis) = plane % length + 1;
    plane /= length;
  }
  std::array<long, most_fits_axes> last = first;
  first[1] = rows.begin + 1;
  last[0] = width;
  last[1] = std::min(rows.end, height);
  float single = std::numeric_limits<float>::quiet_NaN();
  double wide = std::numeric_limits<double>::quiet_NaN();
  void* const blank = image.dtype == DType::float32 ? static_cast<void*>(&single) : &wide;
  int any_blank = 0;
  state_->call(fits_movabs_hdu, state_->file, image.unit, nullptr);
  int bits = 0;
  const std::vector<Index> now = state_->lengths(bits);
  if (now.size() < 2 || now[0] != width || now[1] != height)
    fail(ErrorKind::io, "{}: the file has changed since it was opened.", state_->name);
  state_->call(fits_read_subset, state_->file, cfitsio_type(image.dtype), first.data(), last.data(),
               steps.data(), image.marks_blanks ? blank : nullptr, static_cast<void*>(out.data()),
               &any_blank);
}

}  // namespace voxmill
