#include "formats/frames/png_file.h"

#include <png.h>

#include <csetjmp>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "codec/compressors.h"

namespace voxmill {
namespace {

constexpr Index png_piece_bytes = 64 * kibibyte;

}  // namespace

/// libpng reports an error by jumping back to `guarded`, so no object with a destructor may live
/// between that and the library.
struct PngFile::State {
  explicit State(const Path& path) : file(File::open(path)), size(file.size()) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { png_destroy_read_struct(&png, &info, nullptr); }

  template <class Action>
  void guarded(const Action& action) {
    if (setjmp(png_jmpbuf(png)) == 0) return action();
    if (read_error) std::rethrow_exception(read_error);
    fail(ErrorKind::corrupt, "{}: the PNG file is damaged: {}.", file.name(), message.data());
  }

  /// Copies the next bytes of the file, or keeps the error and returns false.
  bool take(Bytes out) noexcept {
    try {
      while (!out.empty()) {
        if (waiting.empty()) {
          if (position == size)
            fail(ErrorKind::corrupt, "{}: the PNG file is truncated.", file.name());
          // The first piece is small, as often only the header is wanted.
          piece.resize(std::min(size - position, position == 0 ? kibibyte : png_piece_bytes));
          file.read(position, waiting = piece);
          position += std::ssize(piece);
        }
        const std::size_t count = std::min(out.size(), waiting.size());
        std::memcpy(out.data(), waiting.data(), count);
        out = out.subspan(count);
        waiting = waiting.subspan(count);
      }
      return true;
    } catch (...) {
      read_error = std::current_exception();
      return false;
    }
  }

  static void on_read(png_structp png, png_bytep data, std::size_t count) {
    auto& state = *static_cast<State*>(png_get_io_ptr(png));
    if (!state.take({reinterpret_cast<std::byte*>(data), count})) png_longjmp(png, 1);
    if ((png_get_io_state(png) & PNG_IO_CHUNK_HDR) != 0 && count == 8 &&
        std::memcmp(data + 4, "acTL", 4) == 0)
      state.is_animated = true;
  }

  static void on_error(png_structp png, png_const_charp text) {
    auto& message = static_cast<State*>(png_get_error_ptr(png))->message;
    std::snprintf(message.data(), message.size(), "%s", text);
    png_longjmp(png, 1);
  }

  File file;
  Index size;
  Index position = 0;
  std::vector<std::byte> piece;
  Bytes waiting;
  png_structp png = nullptr;
  png_infop info = nullptr;
  std::array<char, 200> message{};
  std::exception_ptr read_error;
  bool is_animated = false;
  int passes = 1;
  std::optional<std::array<std::byte, 256>> greys;  ///< The palette, if it has only greys.
};

std::string PngHeader::describe() const {
  constexpr std::array<std::string_view, 4> kinds{"grey", "grey with alpha", "RGB",
                                                  "RGB with alpha"};
  return fmt::format("{} x {} {} {}", height, width, dtype_name(dtype),
                     palette.empty() ? kinds.at(samples - 1) : "with a palette");
}

bool PngHeader::has_pixels_of(const PngHeader& other) const {
  return height == other.height && width == other.width && samples == other.samples &&
         dtype == other.dtype;
}

PngFile::PngFile(const Path& path) : state_(std::make_unique<State>(path)) {
  State& state = *state_;
  state.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &state, State::on_error,
                                     [](png_structp, png_const_charp) {});
  state.info = png_create_info_struct(state.png);
  if (state.info == nullptr) throw std::bad_alloc();
  png_structp png = state.png;
  png_infop info = state.info;
  png_colorp colours = nullptr;
  int colour_count = 0;
  Index stored_bytes = 0;
  state.guarded([&] {
    png_set_read_fn(png, &state, State::on_read);
    // Texts and profiles may be large, and are not used.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                reinterpret_cast<png_const_bytep>("pHYs"), 1);
    png_read_info(png, info);
    stored_bytes =
        static_cast<Index>(png_get_rowbytes(png, info) * png_get_image_height(png, info));
    if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE) {
      png_get_PLTE(png, info, &colours, &colour_count);
      png_set_packing(png);
    } else if (png_get_bit_depth(png, info) < 8) {
      png_set_expand_gray_1_2_4_to_8(png);
    }
    png_set_swap(png);
    state.passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  if (state.is_animated) {
    fail(ErrorKind::unsupported,
         "{}: it is an animated PNG, which is not read. Save its frames as files of their own.",
         path.native());
  }
  if (stored_bytes / most_inflation > state.size)
    fail(ErrorKind::corrupt, "{}: the PNG file is truncated: it is too short for its pixels.",
         path.native());
  header_ = {.height = png_get_image_height(png, info),
             .width = png_get_image_width(png, info),
             .samples = png_get_channels(png, info),
             .dtype = png_get_bit_depth(png, info) == 16 ? DType::uint16 : DType::uint8,
             .x_per_meter = static_cast<double>(png_get_x_pixels_per_meter(png, info)),
             .y_per_meter = static_cast<double>(png_get_y_pixels_per_meter(png, info))};
  const std::span palette(colours, colour_count);
  const auto is_grey = [](const png_color& c) { return c.red == c.green && c.green == c.blue; };
  if (!palette.empty() && std::ranges::all_of(palette, is_grey)) {
    std::ranges::transform(palette, state.greys.emplace().begin(),
                           [](const png_color& c) { return std::byte{c.red}; });
    return;
  }
  for (const png_color& c : palette)
    header_.palette.push_back(std::uint32_t{c.red} << 16U | std::uint32_t{c.green} << 8U | c.blue);
}

PngFile::~PngFile() = default;

void PngFile::decode(Bytes out) {
  State& state = *state_;
  const Index row_bytes = header_.byte_count() / header_.height;
  state.guarded([&] {
    for (int pass = 0; pass < state.passes; ++pass) {
      for (Index y = 0; y < header_.height; ++y)
        png_read_row(state.png, reinterpret_cast<png_bytep>(&out[y * row_bytes]), nullptr);
    }
  });
  if (!state.greys) return;
  const std::array<std::byte, 256>& greys = *state.greys;
  for (std::byte& value : out) value = greys[static_cast<std::size_t>(value)];
}

Index PngFile::working_bytes(const PngHeader& header) {
  return 3 * header.byte_count() / header.height + 4 * png_piece_bytes;
}

}  // namespace voxmill
