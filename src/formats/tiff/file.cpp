#include "formats/tiff/file.h"

#include <tiffio.h>

#include <cstdarg>
#include <cstdio>

#include "base/error.h"
#include "codec/compressors.h"
#include "formats/tiff/predictor.h"

namespace voxmill {
namespace {

constexpr std::uint32_t imagej_sizes_tag = 50838;
constexpr std::uint32_t imagej_metadata_tag = 50839;

/// This limit holds for a strip or tile that has to be decoded.
constexpr Index most_segment_bytes = 16 * gibibyte;
/// An omitted tile, or a few bytes of a codec with no known ratio, may decode to at most this.
constexpr Index most_bytes_from_nothing = 64 * mebibyte;

template <class T>
T field(TIFF* tiff, std::uint32_t tag, T otherwise = {}) {
  T value = otherwise;
  return TIFFGetField(tiff, tag, &value) == 1 ? value : otherwise;
}

/// Reads a tag that is a list. libtiff gives its length in 16 or 32 bits, depending on the version.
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

/// Returns how many times a strip's size its decoder may hold, as a window or as a whole image.
Index decoder_copies(int compression) {
  if (compression == COMPRESSION_NONE || compression == COMPRESSION_LZW ||
      compression == COMPRESSION_PACKBITS)
    return 0;
  const bool streams = compression == COMPRESSION_ADOBE_DEFLATE ||
                       compression == COMPRESSION_DEFLATE || compression == COMPRESSION_ZSTD ||
                       compression == COMPRESSION_LZMA;
  return streams ? 1 : 4;
}

/// Returns the most that `stored` bytes can decode to.
Index most_decoded_bytes(int compression, Index stored) {
  const auto times = [stored](Index ratio) { return std::min(stored, Index{1} << 40) * ratio; };
  if (stored == 0) return most_bytes_from_nothing;
  switch (compression) {
    case COMPRESSION_NONE:
      return stored;
    case COMPRESSION_PACKBITS:
      return times(64);
    case COMPRESSION_ADOBE_DEFLATE:
    case COMPRESSION_DEFLATE:
      return times(most_inflation);
    case COMPRESSION_LZW:
      return times(4096);
    default:
      return std::max(times(32768), most_bytes_from_nothing);  // zstd can reach that ratio.
  }
}

DType tiff_dtype(int bits, int sample_format) {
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
  fail({ErrorKind::unsupported, "variant_not_read"},
       "samples of {} bits in TIFF's format {} are not read.", bits, sample_format);
}

}  // namespace

struct TiffFile::State {
  std::string name;
  Index size = 0;
  std::string first_error;  ///< The first error that libtiff has reported since the last call.
  std::unique_ptr<TIFF, decltype(&TIFFClose)> handle{nullptr, &TIFFClose};

  std::vector<TiffEntry> entries;  ///< The private tags of the first page.
  bool lost_description = false;
  /// Whether the current page lacks the offsets of some strips or tiles.
  bool lost_offsets = false;
  std::optional<Segments> short_jpeg;  ///< The size of a JPEG that does not fill its strip or tile.
  /// The current page's predictor, once it has been looked up.
  std::optional<int> dropped_predictor;
  std::vector<std::byte> stored;  ///< The buffer for the compressed bytes of Deflate.

  TIFF* tiff() const { return handle.get(); }

  void open(const char* mode) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
        TIFFOpenOptionsAlloc(), &TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), &on_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), &on_warning, this);
    handle.reset(TIFFOpenExt(name.c_str(), mode, options.get()));
    if (!handle) fail_corrupt("its first page cannot be read");
  }

  [[noreturn]] void fail_corrupt(std::string_view what) const {
    fail(ErrorKind::corrupt, "{}: the file is truncated or corrupt: {}{}{}.", name, what,
         first_error.empty() ? "" : ": ", first_error);
  }

  static int on_error(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                      va_list arguments) {
    State& state = *static_cast<State*>(self);
    std::array<char, 256> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    if (!state.first_error.empty()) return 1;
    state.first_error = text.data();
    if (state.first_error.starts_with(state.name + ": "))
      state.first_error.erase(0, state.name.size() + 2);
    if (state.first_error.ends_with('.')) state.first_error.pop_back();
    std::ranges::replace(state.first_error, '\n', ' ');
    return 1;
  }

  /// Most warnings are about tags and do no harm. But some decoders only warn when they invent
  /// pixels, and libtiff only warns when it fills up a short list of offsets with zeros. libtiff
  /// gives its warnings no codes, so they are told apart by their format strings.
  static int on_warning(TIFF* tiff, void* self, const char* module, const char* format,
                        va_list arguments) {
    State& state = *static_cast<State*>(self);
    const std::string_view words = format;
    if (words.starts_with("IO error during reading of") ||
        words.starts_with("Out of memory reading of")) {
      const std::string_view tag = va_arg(arguments, const char*);
      if (tag == "ImageDescription") state.lost_description = true;
      return 1;
    }
    if (words.starts_with("Incorrect count for \"%s\"")) {
      const std::string_view tag = va_arg(arguments, const char*);
      if (tag == "TileOffsets" || tag == "TileByteCounts") state.lost_offsets = true;
      return 1;
    }
    if (words.starts_with("Improper JPEG strip/tile size")) {
      // These are the expected width and height, and the actual ones.
      std::array<unsigned, 4> sizes{};
      for (unsigned& size : sizes) size = va_arg(arguments, unsigned);
      state.short_jpeg = Segments{sizes[2], sizes[3]};
      return 1;
    }
    const std::string_view from = module != nullptr ? module : "";
    const bool loses_data = from == "JPEGLib" || from == "PackBitsDecode" ||
                            (from.starts_with("Fax") && !words.starts_with("Try to decode")) ||
                            words.find("IFD looping") != std::string_view::npos;
    return loses_data ? on_error(tiff, self, module, format, arguments) : 1;
  }

  StoredRows stored_rows(int predictor) const {
    const bool apart = field<std::uint16_t>(tiff(), TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    return {TIFFIsTiled(tiff()) != 0 ? TIFFTileRowSize(tiff()) : TIFFScanlineSize(tiff()),
            apart ? 1 : field<std::uint16_t>(tiff(), TIFFTAG_SAMPLESPERPIXEL, 1),
            std::max(field<std::uint16_t>(tiff(), TIFFTAG_BITSPERSAMPLE, 1) / 8, 1), predictor,
            TIFFIsByteSwapped(tiff()) != 0};
  }

  bool can_restore(const StoredRows& rows, Bytes out) const {
    const auto kind = field<std::uint16_t>(tiff(), TIFFTAG_SAMPLEFORMAT);
    const bool whole_bytes = field<std::uint16_t>(tiff(), TIFFTAG_BITSPERSAMPLE, 1) % 8 == 0;
    return (rows.predictor == 1 || (rows.predictor == 2 && whole_bytes) ||
            (rows.predictor == 3 && kind == SAMPLEFORMAT_IEEEFP)) &&
           kind != SAMPLEFORMAT_COMPLEXIEEEFP && rows.row_bytes > 0 &&
           std::ssize(out) % rows.row_bytes == 0;
  }

  /// With PackBits libtiff drops the predictor's tag, and leaves the differences in place.
  void undo_dropped_predictor(Bytes out) {
    if (field<std::uint16_t>(tiff(), TIFFTAG_COMPRESSION) != COMPRESSION_PACKBITS) return;
    if (!dropped_predictor) {
      dropped_predictor = read_short_tag(
          File::open(name), static_cast<Index>(TIFFCurrentDirOffset(tiff())), TIFFTAG_PREDICTOR);
    }
    if (*dropped_predictor <= 1) return;
    const StoredRows rows = stored_rows(*dropped_predictor);
    if (!can_restore(rows, out)) fail_corrupt("its predictor does not suit its samples");
    if (rows.swapped) swap_bytes(out, rows.word);  // This restores the stored byte order.
    restore_rows(out, rows);
  }

  /// libtiff stops inflating when its buffer is full, and so can miss the checksum. Returns false,
  /// having done nothing, for what is better left to it.
  bool inflate(std::uint32_t segment, Bytes out) {
    const auto compression = field<std::uint16_t>(tiff(), TIFFTAG_COMPRESSION);
    if (compression != COMPRESSION_ADOBE_DEFLATE && compression != COMPRESSION_DEFLATE)
      return false;
    const bool tiled = TIFFIsTiled(tiff()) != 0;
    const StoredRows rows = stored_rows(field<std::uint16_t>(tiff(), TIFFTAG_PREDICTOR, 1));
    if (!can_restore(rows, out) ||
        field<std::uint16_t>(tiff(), TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB) {
      return false;
    }
    const auto length = static_cast<tmsize_t>(TIFFGetStrileByteCount(tiff(), segment));
    if (length < 0 || length > size) fail_corrupt("a strip or tile cannot be read");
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

  void prepare_page() {
    dropped_predictor.reset();
    if (field<std::uint16_t>(tiff(), TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
        field<std::uint16_t>(tiff(), TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR) {
      TIFFSetField(tiff(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
  }
};

void Segments::widen(const Segments& other) {
  *this = {std::max(width, other.width), std::max(height, other.height),
           std::max(most_stored_bytes, other.most_stored_bytes),
           std::max(decoder_copies, other.decoder_copies)};
}

std::string PageFormat::describe() const {
  std::string text = fmt::format("{} x {} {}", height, width, dtype_name(dtype));
  if (bits != 8 * item_size(dtype)) text += fmt::format(" in {} bits", bits);
  if (samples > 1)
    text += fmt::format(" with {} {} samples", samples, interleaved ? "interleaved" : "separate");
  return text;
}

TiffFile::TiffFile(const Path& path) : state_(std::make_unique<State>()) {
  state_->name = path.native();
  const File file = File::open(path);
  state_->size = file.size();
  state_->entries = check_tiff_chain(file);
  // The mode m turns off the memory map, whose pages would count as our memory. The mode c keeps
  // the strips as the file has them.
  state_->open("rmc");
  if (state_->lost_description)
    state_->fail_corrupt("its description, which says what its pages are, is cut off");
  state_->prepare_page();
}

TiffFile::TiffFile(const Path& path, std::uint64_t directory) : state_(std::make_unique<State>()) {
  state_->name = path.native();
  state_->size = File::open(path).size();
  state_->open("rmch");  // The mode h skips the first page, whose description may be long.
  go_to(directory);
}

TiffFile::~TiffFile() = default;

bool TiffFile::next_page() {
  if (TIFFLastDirectory(state_->tiff()) != 0) return false;
  state_->first_error.clear();
  state_->lost_offsets = false;
  const Index page = TIFFCurrentDirectory(state_->tiff());
  if (TIFFReadDirectory(state_->tiff()) == 0) {
    state_->fail_corrupt(fmt::format("page {} cannot be read", page + 2));
  }
  state_->prepare_page();
  return true;
}

void TiffFile::go_to(std::uint64_t directory) {
  if (TIFFCurrentDirOffset(state_->tiff()) == directory) return;
  state_->first_error.clear();
  state_->lost_offsets = false;
  if (TIFFSetSubDirectory(state_->tiff(), directory) == 0)
    state_->fail_corrupt("a page cannot be read");
  state_->prepare_page();
}

bool TiffFile::is_thumbnail() const {
  const auto type = field<std::uint32_t>(state_->tiff(), TIFFTAG_SUBFILETYPE);
  return (type & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
}

bool TiffFile::is_tiled() const {
  return TIFFIsTiled(state_->tiff()) != 0;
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
    format.dtype = tiff_dtype(format.bits,
                              field<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT));
    check_size({1, 1, format.samples, format.height, format.width}, item_size(format.dtype));
    if (format.plane_bytes() == 0) fail(ErrorKind::corrupt, "a page has no pixels.");
    if (field<std::uint32_t>(tiff, TIFFTAG_IMAGEDEPTH, 1) > 1 ||
        field<std::uint32_t>(tiff, TIFFTAG_TILEDEPTH, 1) > 1) {
      fail({ErrorKind::unsupported, "variant_not_read"},
           "pages with a depth (SGI's extension) are not read.");
    }
    const auto compression = field<std::uint16_t>(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (TIFFIsCODECConfigured(compression) == 0) {
      fail({ErrorKind::unsupported, "variant_not_read"},
           "unknown codec: TIFF compression {} ({}). Save the file with Deflate, LZW or none.",
           compression, tags().compression);
    }
    if (field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR &&
        compression != COMPRESSION_JPEG) {
      std::array<std::uint16_t, 2> sampling{};
      TIFFGetFieldDefaulted(tiff, TIFFTAG_YCBCRSUBSAMPLING, sampling.data(), &sampling[1]);
      if (sampling[0] != 1 || sampling[1] != 1)
        fail({ErrorKind::unsupported, "variant_not_read"},
             "subsampled YCbCr is read only from JPEG.");
    }
    return format;
  });
}

TiffTags TiffFile::tags() const {
  TIFF* const tiff = state_->tiff();
  TiffTags tags;
  tags.description = field<const char*>(tiff, TIFFTAG_IMAGEDESCRIPTION, "");
  tags.description_bytes = std::ssize(tags.description);
  tags.software = field<const char*>(tiff, TIFFTAG_SOFTWARE, "");
  tags.page_name = field<const char*>(tiff, TIFFTAG_PAGENAME, "");
  tags.entries = state_->entries;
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

std::vector<std::uint64_t> TiffFile::sub_pages() const {
  std::uint16_t count = 0;
  const std::uint64_t* directories = nullptr;
  if (TIFFGetField(state_->tiff(), TIFFTAG_SUBIFD, &count, &directories) != 1) return {};
  return {directories, directories + count};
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
  const Index page = TIFFCurrentDirectory(tiff);
  const Index samples = format.interleaved ? format.samples : 1;
  naming(state_->name, [&] {
    check_size({1, 1, samples, segments.height, segments.width}, item_size(format.dtype));
  });
  const Index row_bytes = ceil_div(segments.width * samples * format.bits, 8);
  const Index strips = ceil_div(format.height, segments.height);
  for (std::uint32_t i = 0; i < count; ++i) {
    int no_offset = 0;
    int no_bytes = 0;
    const std::uint64_t offset = TIFFGetStrileOffsetWithErr(tiff, i, &no_offset);
    const std::uint64_t bytes = TIFFGetStrileByteCountWithErr(tiff, i, &no_bytes);
    if (offset > size || bytes > size - offset) {
      fail(ErrorKind::corrupt, "{}: the file is truncated: it has {} bytes, and page {} needs {}.",
           state_->name, size, page + 1, offset + bytes);
    }
    const bool left_out = tiled && bytes == 0;
    if (no_offset != 0 || no_bytes != 0 || state_->lost_offsets ||
        (!left_out && (offset == 0 || bytes == 0))) {
      fail(ErrorKind::corrupt,
           "{}: page {} lacks some of its data; the file was not written to the end.", state_->name,
           page + 1);
    }
    // Where uncompressed data is too short, libtiff would read on into what follows it.
    const Index rows =
        tiled ? segments.height
              : std::min(segments.height, format.height - i % strips * segments.height);
    const Index most = most_decoded_bytes(compression, static_cast<Index>(bytes));
    if (rows * row_bytes > most) {
      fail(ErrorKind::corrupt,
           "{}: the file is corrupt: page {} declares {} bytes of pixels in a strip or tile of {} "
           "bytes, for which the limit is {}.",
           state_->name, page + 1, rows * row_bytes, bytes, most);
    }
    raw = raw && offset == end;
    end = offset + bytes;
    segments.most_stored_bytes = std::max(segments.most_stored_bytes, static_cast<Index>(bytes));
  }
  raw = raw && std::cmp_equal(end - first, format.plane_bytes());
  if (!raw && segments.height * row_bytes > most_segment_bytes) {
    fail(ErrorKind::unsupported,
         "{}: page {} has strips or tiles of {}, and the limit is {}. Save it with smaller ones.",
         state_->name, page + 1, format_bytes(segments.height * row_bytes),
         format_bytes(most_segment_bytes));
  }
  return {.directory = TIFFCurrentDirOffset(tiff),
          .raw_offset = raw ? static_cast<Index>(first) : -1,
          .number = static_cast<std::int32_t>(page),
          .swapped = TIFFIsByteSwapped(tiff) != 0,
          .has_sub_pages = !sub_pages().empty()};
}

void TiffFile::decode(Index x, Index y, Index sample, Bytes out) {
  TIFF* const tiff = state_->tiff();
  const auto row = static_cast<std::uint32_t>(y);
  const auto plane = static_cast<std::uint16_t>(sample);
  state_->first_error.clear();
  const bool tiled = TIFFIsTiled(tiff) != 0;
  const std::uint32_t segment =
      tiled ? TIFFComputeTile(tiff, static_cast<std::uint32_t>(x), row, 0, plane)
            : TIFFComputeStrip(tiff, row, plane);
  if (tiled && TIFFGetStrileByteCount(tiff, segment) == 0) {
    std::ranges::fill(out, std::byte{0});  // Slide scanners leave out empty tiles.
    return;
  }
  if (state_->inflate(segment, out)) return;
  state_->short_jpeg.reset();
  const tmsize_t size = (tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
      tiff, segment, out.data(), std::ssize(out));
  bool whole = size == std::ssize(out) && state_->first_error.empty();
  if (const std::optional<Segments> jpeg = state_->short_jpeg) {
    // The JPEG may only lack what lies beyond the edge of the page.
    const Segments all = segment_size();
    whole =
        whole &&
        jpeg->width >= std::min(all.width, field<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH) - x) &&
        jpeg->height >= std::min(all.height, field<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH) - y);
  }
  if (!whole) state_->fail_corrupt(fmt::format("the data at row {} of a page does not decode", y));
  state_->undo_dropped_predictor(out);
}

}  // namespace voxmill
