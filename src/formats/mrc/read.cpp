#include "base/bytes.h"
#include "base/error.h"
#include "codec/compressors.h"
#include "codec/gzip_file.h"
#include "formats/mrc/deltavision.h"
#include "formats/mrc/header.h"
#include "formats/mrc/mrc.h"
#include "formats/table.h"
#include "volume/raw.h"

namespace voxmill {
namespace {

constexpr Index most_checkpoints = 256;
/// Longer axes would keep the two byte orders from being told apart.
constexpr std::int32_t longest_axis = (1 << 24) - 1;

enum class ImodFlag : std::uint8_t { signed_bytes = 1, standard_origin = 4, half_bytes = 16 };

bool is_from_imod(const MrcHeader& header) {
  return header.imod_stamp == 1146047817;
}

bool has_flag(const MrcHeader& header, ImodFlag flag) {
  return is_from_imod(header) && (header.imod_flags & static_cast<int>(flag)) != 0;
}

struct ParsedMrcHeader {
  MrcHeader header;
  bool swapped = false;
  bool gzipped = false;
  std::string bytes;  ///< The header as it is stored.
};

bool is_sane(const MrcHeader& header) {
  const auto known_mode = [](std::int32_t mode) {
    return (mode >= 0 && mode <= 16) || mode == 101;
  };
  return known_mode(header.mode) && header.extended_bytes >= 0 &&
         std::ranges::all_of(header.size, [](auto n) { return n > 0 && n <= longest_axis; }) &&
         std::ranges::all_of(header.axis_of, [](auto n) { return n >= 0 && n <= 3; });
}

/// Machine stamps are often wrong or missing, so the byte order is the one that makes sense.
std::optional<ParsedMrcHeader> parse_mrc_header(const Path& path) {
  const File file = File::open(path);
  std::string bytes = file.read_start(sizeof(MrcHeader));
  const bool gzipped = bytes.starts_with("\x1f\x8b\x08");
  if (gzipped) {
    bytes.resize(sizeof(MrcHeader));
    GzipFile(path, 0, gibibyte).read(0, std::as_writable_bytes(std::span(bytes)));
  }
  if (bytes.size() < sizeof(MrcHeader)) {
    if (bytes.size() < 212 || bytes.compare(208, 3, "MAP") != 0) return std::nullopt;
    fail(ErrorKind::corrupt, "the file is truncated within its MRC header.");
  }
  const auto little = load<MrcHeader>(bytes_of(bytes).data());
  MrcHeader big = little;
  swap_bytes(std::as_writable_bytes(std::span(&big, 1)), 4);
  if (is_sane(little) && (!is_sane(big) || little.machine_stamp[0] != 0x11)) {
    return ParsedMrcHeader{little, false, gzipped, bytes};
  }
  if (is_sane(big)) return ParsedMrcHeader{big, true, gzipped, bytes};
  // A damaged header that still has MRC's marks is accepted here, so that the error names the
  // damage.
  const std::uint8_t stamp = little.machine_stamp[0];
  if (bytes.compare(208, 4, "MAP ") != 0 || (stamp != 0x11 && stamp != 0x44)) return std::nullopt;
  return ParsedMrcHeader{stamp == 0x11 ? big : little, stamp == 0x11, gzipped, bytes};
}

void check_lengths(const MrcHeader& header) {
  if (std::ranges::min(header.size) < 1 || std::ranges::max(header.size) > longest_axis) {
    fail(ErrorKind::corrupt,
         "the MRC header is damaged: nx, ny and nz are {}, and the limits are 1 and {}.",
         fmt::join(header.size, ", "), longest_axis);
  }
  if (header.extended_bytes < 0) {
    fail(ErrorKind::corrupt, "the MRC header is damaged: its extended header has {} bytes.",
         header.extended_bytes);
  }
}

DType mrc_dtype(const MrcHeader& header) {
  if (header.mode == 0 && has_flag(header, ImodFlag::half_bytes)) {
    fail(ErrorKind::unsupported,
         "its bytes hold two values of 4 bits each, which are not read. Unpack them with IMOD.");
  }
  if (header.mode == 0 && is_from_imod(header) && !has_flag(header, ImodFlag::signed_bytes))
    return DType::uint8;
  for (const auto& [mode, dtype] : mrc_modes) {
    if (mode == header.mode) return dtype;
  }
  fail(ErrorKind::unsupported, "MRC mode {} is not read; modes 0, 1, 2, 4, 6 and 12 are.",
       header.mode);
}

/// Returns the float's shortest decimal form, which is what its writer meant: 13.28, not
/// 13.279999733.
double as_written(float value) {
  return to_real(fmt::format("{}", value)).value_or(value);
}

/// Returns the dimensions of the sections, the rows and the columns, in that order.
std::vector<Dimension> dimensions_of(const MrcHeader& header) {
  std::array<std::int32_t, 3> axis_of{1, 2, 3};
  if (std::ranges::is_permutation(header.axis_of, axis_of)) {
    axis_of = header.axis_of;
  } else if (header.axis_of != std::array<std::int32_t, 3>{}) {
    fail(ErrorKind::corrupt, "mapc, mapr and maps are {}, and not x, y and z in some order.",
         fmt::join(header.axis_of, ", "));
  }
  const bool has_origin =
      header.origin != std::array<float, 3>{} &&
      std::ranges::all_of(header.origin, [](float x) { return std::isfinite(x); });
  // IMOD's own origin has the other sign. It states MRC2014's version only with MRC2014's sign.
  const bool negated = is_from_imod(header) && !has_flag(header, ImodFlag::standard_origin) &&
                       header.version != 20140 && header.version != 20141;
  std::vector<Dimension> dimensions;
  for (int stored = 2; stored >= 0; --stored) {
    const int axis = axis_of[stored] - 1;
    Dimension dimension{"xyz"[axis]};
    if (header.sampling[axis] > 0 && header.cell[axis] > 0 && std::isfinite(header.cell[axis])) {
      dimension.scale = seven_digits(double{header.cell[axis]} / header.sampling[axis]);
      dimension.unit = "angstrom";
    }
    const float origin = negated ? 0 - header.origin[axis] : header.origin[axis];
    dimension.translation =
        has_origin ? as_written(origin) : header.start[stored] * dimension.scale.value_or(1);
    dimensions.push_back(dimension);
  }
  return dimensions;
}

class PlainReader final : public Reader {
 public:
  PlainReader(const Path& path, const RawArray& array) : file_(File::open(path)), array_(array) {}

  void read(const View& out, Worker& worker) override {
    read_raw([this](Index offset, Bytes bytes) { file_.read(offset, bytes); }, array_, out, worker);
  }

 private:
  File file_;
  RawArray array_;
};

class GzipReader final : public Reader {
 public:
  GzipReader(const GzipFile& file, const RawArray& array, Index depth)
      : file_(file), array_(array), depth_(depth) {}

  /// A grain is read in one call, so that threads do not take turns within it.
  void read(const View& out, Worker& worker) override {
    ++worker.tally.decodes;
    const Index first = out.box.begin[axis_z] / depth_ * depth_;
    const Box whole = Box::of(array_.shape);
    const Box box = whole.with(axis_z, {first, out.box.end[axis_z]});
    Scratch::Frame frame(worker.scratch);
    const View planes = frame.take(out.dtype, box);
    const Timer timer(worker.tally, Activity::decode, planes.byte_count());
    file_.read(array_.offset + first * planes.strides[axis_z], planes.bytes(),
               box.end == whole.end);
    if (array_.swapped) swap_bytes(planes.bytes(), word_size(out.dtype));
    copy(planes.sub(out.box), out);
  }

 private:
  const GzipFile& file_;
  RawArray array_;
  Index depth_;
};

class MrcSource final : public Source {
 public:
  MrcSource(Path path, const RawArray& array, DType dtype, bool gzipped)
      : Source(layout_of(array, dtype, gzipped)), path_(std::move(path)), array_(array) {
    if (gzipped) gzip_.emplace(path_, array.offset, product(layout().grain) * item_size(dtype));
  }

  std::unique_ptr<Reader> open_reader() const override {
    if (gzip_) return std::make_unique<GzipReader>(*gzip_, array_, layout().grain[axis_z]);
    return std::make_unique<PlainReader>(path_, array_);
  }

 private:
  static Layout layout_of(const RawArray& array, DType dtype, bool gzipped) {
    if (!gzipped) return {array.shape, dtype, raw_grain(array.shape, dtype), true, raw_needs};
    Shape grain = array.shape;
    grain[axis_z] = ceil_div(grain[axis_z], most_checkpoints);
    return {array.shape,
            dtype,
            grain,
            false,
            {Scratch::footprint(product(grain) * item_size(dtype)), 0},
            (std::min(array.shape[axis_z], most_checkpoints) + 8) * GzipFile::checkpoint_bytes};
  }

  Path path_;
  RawArray array_;
  std::optional<GzipFile> gzip_;
};

StoredImage open_mrc(const OpenRequest& request) {
  const Path& path = request.path;
  const auto start = parse_mrc_header(path);
  if (!start) fail(ErrorKind::corrupt, "this is not an MRC file.");
  const MrcHeader& header = start->header;
  check_lengths(header);
  const bool deltavision = is_deltavision(start->bytes, start->swapped);
  const DType dtype = deltavision ? deltavision_dtype(header.mode) : mrc_dtype(header);
  RawArray array{Index{sizeof(MrcHeader)} + header.extended_bytes,
                 {1, 1, header.size[2], header.size[1], header.size[0]},
                 start->swapped};
  check_size(array.shape, item_size(dtype));
  const Index needed = array.offset + product(array.shape) * item_size(dtype);
  const Index size = File::open(path).size();
  if (start->gzipped && needed / most_inflation > size) {
    fail(ErrorKind::corrupt,
         "the file is truncated: it has {} bytes, and its MRC header describes {}, past gzip's "
         "limit of {} for each.",
         size, needed, most_inflation);
  }
  if (!start->gzipped && size < needed) {
    fail(ErrorKind::corrupt,
         "the file is truncated: it has {} bytes, and its MRC header describes {}.", size, needed);
  }
  if (deltavision) {
    return open_deltavision(request, header, start->bytes, start->swapped,
                            std::make_shared<MrcSource>(path, array, dtype, start->gzipped));
  }
  if (request.image)
    fail({ErrorKind::mismatch, "no_such_part"}, "it holds one image. Leave out ::{}.",
         *request.image);
  // A stack of volumes says how many sections each has.
  const Index depth = header.sampling[2];
  const bool volumes = header.space_group > 400 && depth > 0 && depth < header.size[2] &&
                       header.size[2] % depth == 0;
  if (volumes && !start->gzipped)
    array.shape = {1, header.size[2] / depth, depth, header.size[1], header.size[0]};
  StoredImage image{
      "mrc", fmt::format("MRC, mode {}{}", header.mode, start->gzipped ? ", gzipped" : ""),
      std::make_shared<MrcSource>(path, array, dtype, start->gzipped), dimensions_of(header)};
  // Space group 0 marks images, and mrcfile too reads a single one as a plane.
  if (header.size[2] == 1 && header.space_group == 0 && image.dimensions[0].letter == 'z') {
    image.dimensions.erase(image.dimensions.begin());
  }
  if (volumes && !start->gzipped) image.dimensions.insert(image.dimensions.begin(), {'t'});
  if (volumes && start->gzipped) {
    image.doubt = make_warning(
        "gzipped_volumes",
        "it is a gzipped stack of volumes. To have them apart, unzip the file; to read them as "
        "one, pass `axes=zyx`.");
  }
  // IMOD gives tomograms space group 0 too, so only the ending can tell.
  const std::string ending = to_lower(path.extension().native());
  if (header.space_group == 0 && header.size[2] > 1 &&
      (ending == ".mrcs" || ending == ".st" || ending == ".ali") && request.options.axes.empty()) {
    image.dimensions[0] = {'t'};  // No pyramid mixes images along t.
  }
  const auto skewed = [](float angle) { return angle > 0 && std::abs(angle - 90) > 0.01F; };
  if (std::ranges::any_of(header.cell_angles, skewed)) {
    image.notes.push_back(make_warning(
        "skewed_cell", "the cell's angles are {} degrees; they are taken as right angles.",
        fmt::join(header.cell_angles, ", ")));
  }
  return image;
}

}  // namespace

constinit const Format mrc_format{
    .name = "MRC",
    .recognises = [](const Path& file,
                     std::string_view) { return parse_mrc_header(file).has_value(); },
    .open_file = open_mrc,
    .inner_name = InnerName::image_number,
    .may_hold_several_images =
        [](const Path& file) {
          const auto start = parse_mrc_header(file);
          return start && is_deltavision(start->bytes, start->swapped);
        },
    .writer = {.name = "MRC",
               .endings = ".mrc .mrcs .rec .map",
               .may_replace =
                   [](const Path& existing) {
                     if (!is_file(existing)) return false;
                     // The start of a BigTIFF can pass for a header too, so the table decides.
                     const Format* const format =
                         format_of_file(existing, File::open(existing).read_start(kibibyte));
                     return format != nullptr && format->name == mrc_format.name;
                   },
               .dtype_for = mrc_dtype_for,
               .make_sink =
                   [](const SinkRequest& request, std::vector<Remark>& notes) {
                     return make_mrc_sink(request.path, request.info, request.ending == ".mrcs",
                                          notes);
                   }}};

}  // namespace voxmill
