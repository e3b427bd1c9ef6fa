#include "formats/tiff_file.h"

#include <tiffio.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "codec/compressors.h"
#include "formats/tiff_predictor.h"

namespace voxmill {
namespace {

constexpr std::uint32_t imagej_sizes_tag = 50838;
constexpr std::uint32_t imagej_metadata_tag = 50839;

template <class T>
T field(TIFF* tiff, std::uint32_t tag, T otherwise = {}) {
  T value = otherwise;
  return TIFFGetField(tiff, tag, &value) == 1 ? value : otherwise;
}

/// A tag that is a list. libtiff gives its length in 16 or 32 bits, depending on the version.
template <class T>
std::span<const T> list_field(TIFF* tiff, std::uint32_t tag) {
  const TIFFField* const known = TIFFFindField(tiff, tag, TIFF_ANY);
  if (known == nullptr || TIFFFieldPassCount(known) == 0 ||
      TIFFFieldSetGetSize(known) != sizeof(T)) {
    return {};
  }
  const T* data = nullptr;
  std::uint16_t short_count = 0;
  std::uint32_t count = 0;
  const int found = TIFFFieldSetGetCountSize(known) == 2
                        ? TIFFGetField(tiff, tag, &short_count, &data)
                        : TIFFGetField(tiff, tag, &count, &data);
  return found == 1 ? std::span(data, count + short_count) : std::span<const T>();
}

/// How many times a strip's size its decoder may hold: as a window, or as a whole image of its own.
Index decoder_copies(int compression) {
  if (compression == COMPRESSION_NONE || compression == COMPRESSION_LZW ||
      compression == COMPRESSION_PACKBITS)
    return 0;
  const bool streams = compression == COMPRESSION_ADOBE_DEFLATE ||
                       compression == COMPRESSION_DEFLATE || compression == COMPRESSION_ZSTD ||
                       compression == COMPRESSION_LZMA;
  return streams ? 1 : 4;
}

DType dtype_of(int bits, int sample_format) {
  std::optional<DType> dtype;
  if (sample_format == SAMPLEFORMAT_UINT || sample_format == SAMPLEFORMAT_VOID) {
    if (bits == 1) return DType::boolean;
    if (bits > 1 && bits < 16) return bits <= 8 ? DType::uint8 : DType::uint16;
    dtype = find_dtype('u', bits / 8);
  }
  if (sample_format == SAMPLEFORMAT_INT) dtype = find_dtype('i', bits / 8);
  if (sample_format == SAMPLEFORMAT_IEEEFP) dtype = find_dtype('f', bits / 8);
  if (sample_format == SAMPLEFORMAT_COMPLEXIEEEFP) dtype = find_dtype('c', bits / 8);
  if (dtype && bits % 8 == 0) return *dtype;
  fail(ErrorKind::unsupported, "samples of {} bits in TIFF's format {} are not read.", bits,
       sample_format);
}

}  // namespace

struct TiffFile::State {
  std::string name;
  Index size = 0;
  std::string complaint;  ///< libtiff's first since the last call.
  std::unique_ptr<TIFF, decltype(&TIFFClose)> handle{nullptr, &TIFFClose};

  bool lost_description = false;
  std::vector<std::byte> stored;  ///< For Deflate.

  TIFF* tiff() const { return handle.get(); }

  [[noreturn]] void fail_corrupt(std::string_view what) const {
    fail(ErrorKind::corrupt, "{}: the file is truncated or corrupt: {}{}{}.", name, what,
         complaint.empty() ? "" : ": ", complaint);
  }

  static int on_error(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                      va_list arguments) {
    State& state = *static_cast<State*>(self);
    std::array<char, 256> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    if (!state.complaint.empty()) return 1;
    state.complaint = text.data();
    if (state.complaint.starts_with(state.name + ": "))
      state.complaint.erase(0, state.name.size() + 2);
    if (state.complaint.ends_with('.')) state.complaint.pop_back();
    std::ranges::replace(state.complaint, '\n', ' ');
    return 1;
  }

  /// Most warnings are about tags and do no harm; but libjpeg only warns as it invents pixels.
  static int on_warning(TIFF* tiff, void* self, const char* module, const char* format,
                        va_list arguments) {
    const std::string_view words = format;
    if (words.starts_with("IO error during reading of") ||
        words.starts_with("Out of memory reading of")) {
      const std::string_view tag = va_arg(arguments, const char*);
      if (tag == "ImageDescription") static_cast<State*>(self)->lost_description = true;
      return 1;
    }
    const std::string_view from = module != nullptr ? module : "";
    const bool loses_data = from == "JPEGLib" || from == "PackBitsDecode" ||
                            words.find("IFD looping") != std::string_view::npos;
    return loses_data ? on_error(tiff, self, module, format, arguments) : 1;
  }

  /// libtiff stops inflating when its buffer is full, and so can miss the checksum. Returns false,
  /// having done nothing, for what is better left to it.
  bool inflate(std::uint32_t segment, Bytes out) {
    const auto compression = field<std::uint16_t>(tiff(), TIFFTAG_COMPRESSION);
    if (compression != COMPRESSION_ADOBE_DEFLATE && compression != COMPRESSION_DEFLATE)
      return false;
    const bool tiled = TIFFIsTiled(tiff()) != 0;
    const int bits = field<std::uint16_t>(tiff(), TIFFTAG_BITSPERSAMPLE, 1);
    const bool apart = field<std::uint16_t>(tiff(), TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    const StoredRows rows{tiled ? TIFFTileRowSize(tiff()) : TIFFScanlineSize(tiff()),
                          apart ? 1 : field<std::uint16_t>(tiff(), TIFFTAG_SAMPLESPERPIXEL, 1),
                          std::max(bits / 8, 1), field<std::uint16_t>(tiff(), TIFFTAG_PREDICTOR, 1),
                          TIFFIsByteSwapped(tiff()) != 0};
    if (rows.predictor > 3 || (rows.predictor > 1 && bits % 8 != 0) || rows.row_bytes < 1 ||
        std::ssize(out) % rows.row_bytes != 0 ||
        field<std::uint16_t>(tiff(), TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB ||
        field<std::uint16_t>(tiff(), TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_COMPLEXIEEEFP) {
      return false;
    }
    const auto length = static_cast<tmsize_t>(TIFFGetStrileByteCount(tiff(), segment));
    if (length > std::ssize(stored)) stored = std::vector<std::byte>();
    stored.resize(std::max(length, std::ssize(stored)));
    if ((tiled ? TIFFReadRawTile : TIFFReadRawStrip)(tiff(), segment, stored.data(), length) !=
        length) {
      fail_corrupt("a strip or tile cannot be read");
    }
    // At the bottom of a page, more rows may be stored than are wanted.
    const Index whole = tiled ? TIFFTileSize(tiff()) : TIFFStripSize(tiff());
    const Buffer room(whole > std::ssize(out) ? whole : 0);
    const CodecPtr zlib = make_zlib(1);
    const Index got = naming(name, [&] {
      return zlib->decode(ConstBytes(stored).first(length), room.size() > 0 ? room.bytes() : out);
    });
    if (got < std::ssize(out)) fail_corrupt("a strip or tile has too few pixels");
    if (room.size() > 0) std::ranges::copy(room.bytes().first(out.size()), out.begin());
    restore_rows(out, rows);
    return true;
  }

  void prepare_page() const {
    if (field<std::uint16_t>(tiff(), TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
        field<std::uint16_t>(tiff(), TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR) {
      TIFFSetField(tiff(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
  }
};

std::string PageFormat::describe() const {
  std::string text = fmt::format("{} x {} {}", height, width, dtype_name(dtype));
  if (bits != 8 * item_size(dtype)) text += fmt::format(" in {} bits", bits);
  if (samples > 1)
    text += fmt::format(" with {} {} samples", samples, interleaved ? "interleaved" : "separate");
  return text;
}

TiffFile::TiffFile(const Path& path) : state_(std::make_unique<State>()) {
  state_->name = path.native();
  state_->size = File::open(path).size();
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), &TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), &State::on_error, state_.get());
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), &State::on_warning, state_.get());
  // m: no memory map, whose pages would count as ours. c: strips as the file has them.
  state_->handle.reset(TIFFOpenExt(path.c_str(), "rmc", options.get()));
  if (!state_->handle) state_->fail_corrupt("its first page cannot be read");
  if (state_->lost_description)
    state_->fail_corrupt("its description, which says what its pages are, is cut off");
  state_->prepare_page();
}

TiffFile::~TiffFile() = default;

bool TiffFile::next_page() {
  if (TIFFLastDirectory(state_->tiff()) != 0) return false;
  state_->complaint.clear();
  const Index page = TIFFCurrentDirectory(state_->tiff());
  if (TIFFReadDirectory(state_->tiff()) == 0) {
    state_->fail_corrupt(fmt::format("page {} cannot be read", page + 2));
  }
  state_->prepare_page();
  return true;
}

void TiffFile::go_to(std::uint64_t directory) {
  if (TIFFCurrentDirOffset(state_->tiff()) == directory) return;
  state_->complaint.clear();
  if (TIFFSetSubDirectory(state_->tiff(), directory) == 0)
    state_->fail_corrupt("a page cannot be read");
  state_->prepare_page();
}

bool TiffFile::is_thumbnail() const {
  const auto type = field<std::uint32_t>(state_->tiff(), TIFFTAG_SUBFILETYPE);
  return (type & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
}

PageFormat TiffFile::format() const {
  TIFF* const tiff = state_->tiff();
  return naming(state_->name, [&] {
    PageFormat format{field<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH),
                      field<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH),
                      field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL, 1)};
    format.interleaved = format.samples > 1 &&
                         field<std::uint16_t>(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) ==
                             PLANARCONFIG_CONTIG;
    format.bits = field<std::uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE, 1);
    format.dtype =
        dtype_of(format.bits, field<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT));
    check_size({1, 1, format.samples, format.height, format.width}, item_size(format.dtype));
    if (format.plane_bytes() == 0) fail(ErrorKind::corrupt, "a page has no pixels.");
    if (field<std::uint32_t>(tiff, TIFFTAG_IMAGEDEPTH, 1) > 1) {
      fail(ErrorKind::unsupported, "pages with a depth (SGI's extension) are not read.");
    }
    const auto compression = field<std::uint16_t>(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (TIFFIsCODECConfigured(compression) == 0) {
      fail(ErrorKind::unsupported,
           "unknown codec: TIFF compression {} ({}). Save the file with Deflate, LZW or none.",
           compression, tags().compression);
    }
    if (field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR &&
        compression != COMPRESSION_JPEG) {
      std::array<std::uint16_t, 2> sampling{};
      TIFFGetFieldDefaulted(tiff, TIFFTAG_YCBCRSUBSAMPLING, sampling.data(), &sampling[1]);
      if (sampling[0] * sampling[1] != 1)
        fail(ErrorKind::unsupported, "subsampled YCbCr is read only from JPEG.");
    }
    return format;
  });
}

TiffTags TiffFile::tags() const {
  TIFF* const tiff = state_->tiff();
  TiffTags tags;
  tags.description = field<const char*>(tiff, TIFFTAG_IMAGEDESCRIPTION, "");
  const auto metadata = list_field<char>(tiff, imagej_metadata_tag);
  const auto sizes = list_field<std::uint32_t>(tiff, imagej_sizes_tag);
  tags.imagej_metadata.assign(metadata.begin(), metadata.end());
  tags.imagej_sizes.assign(sizes.begin(), sizes.end());
  const auto compression = field<std::uint16_t>(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  const TIFFCodec* const codec = TIFFFindCODEC(compression);
  tags.compression = codec != nullptr ? codec->name : "unnamed";
  if (compression == 33003 || compression == 33005 || compression == 34712)
    tags.compression = "JPEG 2000";
  if (compression == COMPRESSION_NONE) tags.compression = "uncompressed";
  tags.x_resolution = field<float>(tiff, TIFFTAG_XRESOLUTION);
  tags.y_resolution = field<float>(tiff, TIFFTAG_YRESOLUTION);
  tags.resolution_unit = field<std::uint16_t>(tiff, TIFFTAG_RESOLUTIONUNIT);
  tags.rgb = field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_RGB;
  return tags;
}

Segments TiffFile::segment_size() const {
  TIFF* const tiff = state_->tiff();
  const auto height = field<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH);
  Segments size{field<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH),
                std::min(height, field<std::uint32_t>(tiff, TIFFTAG_ROWSPERSTRIP, height))};
  if (TIFFIsTiled(tiff) != 0) {
    size = {field<std::uint32_t>(tiff, TIFFTAG_TILEWIDTH),
            field<std::uint32_t>(tiff, TIFFTAG_TILELENGTH)};
  }
  if (size.width == 0 || size.height == 0) state_->fail_corrupt("a strip or tile has no pixels");
  return size;
}

TiffPage TiffFile::locate(const PageFormat& format, Segments& segments) const {
  TIFF* const tiff = state_->tiff();
  segments = segment_size();
  const auto compression = field<std::uint16_t>(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  segments.decoder_copies = decoder_copies(compression);
  const bool tiled = TIFFIsTiled(tiff) != 0;
  bool raw = !tiled && format.bits == 8 * item_size(format.dtype) &&
             compression == COMPRESSION_NONE &&
             field<std::uint16_t>(tiff, TIFFTAG_FILLORDER, FILLORDER_MSB2LSB) == FILLORDER_MSB2LSB;
  const auto size = static_cast<std::uint64_t>(state_->size);
  const std::uint64_t first = TIFFGetStrileOffset(tiff, 0);
  std::uint64_t end = first;
  const std::uint32_t count = tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
  for (std::uint32_t i = 0; i < count; ++i) {
    const std::uint64_t offset = TIFFGetStrileOffset(tiff, i);
    const std::uint64_t bytes = TIFFGetStrileByteCount(tiff, i);
    if (offset > size || bytes > size - offset) {
      fail(ErrorKind::corrupt, "{}: the file is truncated: it has {} bytes, and page {} needs {}.",
           state_->name, size, TIFFCurrentDirectory(tiff) + 1, offset + bytes);
    }
    if (!tiled && (offset == 0 || bytes == 0)) {
      fail(ErrorKind::corrupt,
           "{}: page {} lacks some of its data; the file was not written to the end.", state_->name,
           TIFFCurrentDirectory(tiff) + 1);
    }
    raw = raw && offset == end;
    end = offset + bytes;
    segments.most_stored_bytes = std::max(segments.most_stored_bytes, static_cast<Index>(bytes));
  }
  raw = raw && std::cmp_equal(end - first, format.plane_bytes());
  return {TIFFCurrentDirOffset(tiff), raw ? static_cast<Index>(first) : -1, 0,
          TIFFIsByteSwapped(tiff) != 0};
}

void TiffFile::decode(Index x, Index y, Index sample, Bytes out) {
  TIFF* const tiff = state_->tiff();
  const auto row = static_cast<std::uint32_t>(y);
  const auto plane = static_cast<std::uint16_t>(sample);
  state_->complaint.clear();
  const bool tiled = TIFFIsTiled(tiff) != 0;
  const std::uint32_t segment =
      tiled ? TIFFComputeTile(tiff, static_cast<std::uint32_t>(x), row, 0, plane)
            : TIFFComputeStrip(tiff, row, plane);
  if (tiled && TIFFGetStrileByteCount(tiff, segment) == 0) {
    std::ranges::fill(out, std::byte{0});  // slide scanners leave out the tiles that are empty
    return;
  }
  if (state_->inflate(segment, out)) return;
  const tmsize_t size = (tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
      tiff, segment, out.data(), std::ssize(out));
  if (size != std::ssize(out) || !state_->complaint.empty()) {
    state_->fail_corrupt(fmt::format("the data at row {} of a page does not decode", y));
  }
}

}  // namespace voxmill
