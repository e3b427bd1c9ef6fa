// A file in the ESRF Data Format is a list of blocks. Each is a text header in braces and a frame.

#include "formats/edf/edf.h"

#include <map>

#include "base/error.h"
#include "formats/name_grid.h"
#include "formats/series.h"
#include "volume/raw.h"
#include "volume/units.h"

namespace voxmill {
namespace {

constexpr Index most_header_bytes = mebibyte;
/// Longer values are cut off, as only numbers and single words are read.
constexpr std::size_t longest_value = 256;

using EdfEntries = std::map<std::string, std::string, std::less<>>;

struct EdfHeader {
  EdfEntries own;
  std::shared_ptr<const EdfEntries> defaults;
};

struct EdfFrame {
  std::size_t file = 0;
  Index offset = 0;
  bool swapped = false;
};

struct EdfStack {
  std::vector<Path> files;
  std::vector<EdfFrame> frames;
  Shape frame = ones;
  DType dtype = DType::uint8;
  EdfHeader first;
  std::vector<double> exposures;  ///< Seconds for each frame, or NaN where a header has none.
};

/// Reads the header that starts at `at`, and moves `at` past it. Returns nothing if only padding is
/// left.
std::optional<EdfHeader> read_header(const File& file, Index& at) {
  constexpr std::string_view padding{" \t\r\n\0", 5};
  const Index left = file.size() - at;
  for (Index size = 4 * kibibyte;; size *= 4) {
    std::string text(std::min(size, left), '\0');
    file.read(at, std::as_writable_bytes(std::span(text)));
    const std::size_t open = text.find_first_not_of(padding);
    if (open == std::string::npos && size >= left) return std::nullopt;
    const std::size_t close = std::min(text.find("}\n"), text.find("}\r\n"));
    if (open == std::string::npos || text[open] != '{' ||
        (close == std::string::npos && size >= left)) {
      fail(ErrorKind::corrupt, "there is no whole EDF header at byte {}.", at);
    }
    if (close == std::string::npos && size >= most_header_bytes) {
      fail(ErrorKind::corrupt, "the EDF header at byte {} does not end within the limit of {}.", at,
           format_bytes(most_header_bytes));
    }
    if (close == std::string::npos) continue;
    EdfHeader header;
    for (const std::string_view line :
         split(std::string_view(text).substr(open + 1, close - open - 1), ';')) {
      const std::size_t equals = line.find('=');
      if (equals != std::string_view::npos)
        header.own.emplace(to_lower(trim(line.substr(0, equals))),
                           trim(line.substr(equals + 1)).substr(0, longest_value));
    }
    at += static_cast<Index>(text.find('\n', close)) + 1;
    return header;
  }
}

std::string value_of(const EdfHeader& header, std::string_view key,
                     std::string_view otherwise = {}) {
  for (const EdfEntries* const entries : {&header.own, header.defaults.get()}) {
    if (entries == nullptr) break;
    if (const auto found = entries->find(to_lower(key)); found != entries->end())
      return found->second;
  }
  return std::string(otherwise);
}

Index count_of(const EdfHeader& header, std::string_view key, std::string_view otherwise = {}) {
  const auto value = to_integer(value_of(header, key, otherwise));
  if (!value || *value < 0)
    fail(ErrorKind::corrupt, "the header's {} is missing, or is no count.", key);
  return *value;
}

/// "Long" is 32 bits in the specification, but some programs write the 64 of their C.
DType edf_dtype(const EdfHeader& header, Index bytes_per_pixel) {
  const std::string stated = value_of(header, "DataType", "FloatValue");
  const std::string name = to_lower(stated);
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  if (name.starts_with("float") || name.starts_with("double")) {
    return has("double") || has("64") ? DType::float64 : DType::float32;
  }
  const std::array<std::pair<std::string_view, Index>, 9> sizes{
      {{"byte", 1},
       {"8", 1},
       {"short", 2},
       {"16", 2},
       {"integer", 4},
       {"32", 4},
       {"64", 8},
       {"longlong", 8},
       {"long", bytes_per_pixel == 8 ? 8 : 4}}};
  for (const auto& [part, size] : sizes) {
    const auto dtype = find_dtype(name.starts_with("unsigned") ? 'u' : 'i', size);
    if (has("signed") && has(part) && !has("128") && dtype) return *dtype;
  }
  fail(ErrorKind::unsupported, "the DataType {} is not read.", stated);
}

/// Returns the exposure time in seconds, or NaN. A unit may follow it, as in "20 ms" or "0.1_s".
double exposure_of(const EdfHeader& header) {
  for (const std::string_view key : {"count_time", "ExposureTime", "exposure_time"}) {
    std::string text = value_of(header, key);
    std::ranges::replace_if(
        text, [](char c) { return c == '_' || c == '[' || c == ']' || c == '(' || c == ')'; }, ' ');
    const std::size_t end = std::min(text.find_first_not_of("0123456789.eE+-"), text.size());
    const std::string_view unit = trim(std::string_view(text).substr(end));
    const double seconds = to_real(text.substr(0, end)).value_or(0) *
                           seconds_in(unit.empty() ? "s" : unit).value_or(0);
    // Some beamlines write the key with a value of 0.
    if (seconds > 0 && std::isfinite(seconds)) return seconds;
  }
  return std::numeric_limits<double>::quiet_NaN();
}

void refuse_variants(const EdfHeader& header) {
  const std::array<std::pair<std::string_view, std::string_view>, 5> usual{
      {{"Compression", "none uncompressed nospecificvalue"},
       {"DataValueOffset", "0"},
       {"DataRasterConfiguration", "1"},
       {"Dim_4", "1"},
       {"EDF_BinaryFileName", ""}}};
  for (const auto& [key, values] : usual) {
    const std::string value = value_of(header, key);
    if (!value.empty() && std::ranges::count(split(values, ' '), to_lower(value)) == 0) {
      fail(ErrorKind::unsupported, "EDF with {} = {} is not read.", key, value);
    }
  }
}

void add_file(EdfStack& stack, std::size_t index) {
  const File file = File::open(stack.files[index]);
  const std::size_t before = stack.frames.size();
  std::shared_ptr<const EdfEntries> general;
  Index at = 0;
  Index blocks = 0;
  while (auto header = read_header(file, at)) {
    if (header->own.contains("edf_dataformatversion") && !header->own.contains("edf_datablockid") &&
        !header->own.contains("dim_1")) {
      // This general header has no frame, and gives the other headers their defaults.
      general = std::make_shared<EdfEntries>(std::move(header->own));
      continue;
    }
    header->defaults = general;
    ++blocks;
    refuse_variants(*header);
    const Shape shape{1, 1, count_of(*header, "Dim_3", "1"), count_of(*header, "Dim_2", "1"),
                      count_of(*header, "Dim_1")};
    check_size(shape, 8);
    const Index stated = count_of(*header, "EDF_BinarySize", value_of(*header, "Size", "0"));
    const DType dtype = edf_dtype(*header, stated / std::max<Index>(product(shape), 1));
    const Index bytes = product(shape) * item_size(dtype);
    if (bytes == 0 || (stated > 0 && stated < bytes) ||
        std::max(bytes, stated) > file.size() - at) {
      fail(ErrorKind::corrupt, "frame {} is empty or truncated: it needs {} bytes.",
           stack.frames.size() - before, bytes);
    }
    const Shape frame{1, 1, 1, shape[axis_y], shape[axis_x]};
    if (stack.frames.empty())
      std::tie(stack.frame, stack.dtype, stack.first) = std::tie(frame, dtype, *header);
    if (frame != stack.frame || dtype != stack.dtype) {
      fail(ErrorKind::mismatch,
           "it has a frame of {} x {} {}, and the first of {} is {} x {} {}. All must be alike.",
           frame[axis_y], frame[axis_x], dtype_name(dtype), stack.files[0].filename().native(),
           stack.frame[axis_y], stack.frame[axis_x], dtype_name(stack.dtype));
    }
    const bool swapped =
        to_lower(value_of(*header, "ByteOrder", "HighByteFirst")).starts_with("high");
    check_plane_count(std::ssize(stack.frames) + shape[axis_z]);
    for (Index z = 0; z < shape[axis_z]; ++z)
      stack.frames.push_back({index, at + z * (bytes / shape[axis_z]), swapped});
    stack.exposures.resize(stack.frames.size(), exposure_of(*header));
    at += std::max(bytes, stated);
  }
  if (stack.frames.size() == before) fail(ErrorKind::corrupt, "the file holds no frame.");
  // The general header may count the blocks, or say that it does not know.
  const auto stated = to_integer(value_of({{}, general}, "EDF_DataBlocks"));
  if (stated && *stated > blocks) {
    fail(ErrorKind::corrupt, "the file is truncated: it holds {} of the {} frames that it states.",
         blocks, *stated);
  }
}

/// A file that is cut between two frames looks whole. Only the counts of the other files show it.
std::optional<Remark> doubt_about_counts(const std::vector<Path>& files,
                                         const std::vector<Index>& counts) {
  const auto [least, most] = std::ranges::minmax_element(counts);
  if (*least == *most) return std::nullopt;
  return make_warning(
      "frame_counts_differ",
      "{} has {} and {} has {}, so the former seems to be truncated. Restore it, or stack the "
      "frames as they are with `axes=zyx`.",
      files[least - counts.begin()].filename().native(), counted(*least, "frame"),
      files[most - counts.begin()].filename().native(), *most);
}

class EdfReader final : public Reader {
 public:
  explicit EdfReader(const EdfStack& stack) : stack_(stack) {}

  void read(const View& out, Worker& worker) override {
    for (Index z = out.box.begin[axis_z]; z < out.box.end[axis_z]; ++z) {
      const EdfFrame& frame = stack_.frames[z];
      const Path& path = stack_.files[frame.file];
      if (!file_ || file_->name() != path.native()) file_ = File::open(path);
      const View plane = out.sub(out.box.with(axis_z, {z, z + 1}));
      read_raw([this](Index offset, Bytes bytes) { file_->read(offset, bytes); },
               {frame.offset, stack_.frame, frame.swapped},
               plane.moved_to(plane.box.with(axis_z, {}).begin), worker);
    }
  }

 private:
  const EdfStack& stack_;
  std::optional<File> file_;
};

class EdfSource final : public Source {
 public:
  explicit EdfSource(EdfStack stack)
      : Source({Box::of(stack.frame).with(axis_z, {0, std::ssize(stack.frames)}).shape(),
                stack.dtype, raw_grain(stack.frame, stack.dtype), true, raw_needs}),
        stack_(std::move(stack)) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<EdfReader>(stack_);
  }

 private:
  EdfStack stack_;
};

/// The specification gives pixel sizes in meters.
Dimension pixel_dimension(char letter, const std::string& text) {
  const auto size = to_real(
      text.ends_with("_m") || text.ends_with(" m") ? text.substr(0, text.size() - 2) : text);
  return size && *size > 0 && std::isfinite(*size) ? Dimension{letter, size, 0, "meter"}
                                                   : Dimension{letter};
}

bool is_edf(const Path& file, std::string_view start) {
  // No key is required of a header, so the ending has to count too.
  if (to_lower(file.extension().native()) == ".edf") return true;
  start = start.substr(0, 512);
  return trim(start).starts_with('{') &&
         (start.find("EDF_") != std::string::npos || start.find("HeaderID") != std::string::npos);
}

/// With `stacked`, even a single frame gets a z axis.
StoredImage open_edf(const std::vector<Path>& files, bool stacked, Purpose purpose) {
  EdfStack stack{files};
  std::vector<Index> counts;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const Index before = std::ssize(stack.frames);
    naming(files[i].native(), [&] { add_file(stack, i); });
    counts.push_back(std::ssize(stack.frames) - before);
  }
  StoredImage image{
      .format = "edf",
      .details = fmt::format("EDF; {} in {}", counted(std::ssize(stack.frames), "frame"),
                             counted(std::ssize(files), "file")),
      .files = files};
  if (stacked || stack.frames.size() > 1) image.dimensions.push_back({'z'});
  image.dimensions.push_back(pixel_dimension('y', value_of(stack.first, "PSize_2")));
  image.dimensions.push_back(pixel_dimension('x', value_of(stack.first, "PSize_1")));
  if (std::ranges::any_of(stack.exposures, [](double seconds) { return seconds > 0; }))
    image.exposures = {std::move(stack.exposures), "the EDF headers"};
  stack.exposures = {};
  image.source = std::make_shared<EdfSource>(std::move(stack));
  check_numbering(files, image.notes);
  image.doubt = doubt_about_counts(files, counts);
  if (purpose == Purpose::frames || image.doubt) return image;
  std::string cause = find_mixed_names(files);
  if (cause.empty()) cause = find_missing_number(files);
  if (!cause.empty()) image.doubt = doubt_about_names(files, cause, "zyx");
  return image;
}

}  // namespace

constinit const Format edf_format{
    .name = "EDF",
    .endings = ".edf",
    .recognises = is_edf,
    .open_file =
        [](const OpenRequest& request) { return open_edf({request.path}, false, request.purpose); },
    .open_series =
        [](const std::vector<Path>& files, const OpenRequest& request) {
          return open_edf(files, true, request.purpose);
        }};

}  // namespace voxmill
