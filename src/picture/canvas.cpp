#include "picture/canvas.h"

#include <png.h>

#include <cmath>
#include <numbers>

#include "base/error.h"

namespace voxmill::previews {
namespace {

constexpr std::string_view letters = "0123456789.mnpxyzuA";
/// A glyph is nine rows of five dots, of which the last two lie below the line.
constexpr std::array<std::array<std::uint8_t, 9>, letters.size()> glyphs{{
    {14, 17, 17, 17, 17, 17, 14}, {4, 12, 4, 4, 4, 4, 14},
    {14, 17, 1, 2, 4, 8, 31},     {30, 1, 1, 14, 1, 1, 30},
    {2, 6, 10, 18, 31, 2, 2},     {31, 16, 30, 1, 1, 17, 14},
    {6, 8, 16, 30, 17, 17, 14},   {31, 1, 2, 4, 4, 8, 8},
    {14, 17, 17, 14, 17, 17, 14}, {14, 17, 17, 15, 1, 2, 12},
    {0, 0, 0, 0, 0, 0, 4},        {0, 0, 26, 21, 21, 21, 21},
    {0, 0, 30, 17, 17, 17, 17},   {0, 0, 30, 17, 17, 17, 30, 16, 16},
    {0, 0, 17, 10, 4, 10, 17},    {0, 0, 17, 17, 17, 17, 15, 1, 14},
    {0, 0, 31, 2, 4, 8, 31},      {0, 0, 17, 17, 17, 19, 29, 16, 16},
    {4, 0, 4, 10, 17, 31, 17},
}};

}  // namespace

Colour colour_of(std::uint64_t number) {
  const double hue = static_cast<double>(number * 0x9E3779B97F4A7C15ULL >> 40) * 0x1p-24;
  Colour colour{};
  for (int part = 0; part < 3; ++part) {
    const double wave = std::cos(2 * std::numbers::pi * (hue - part / 3.0));
    colour.at(part) = static_cast<float>(std::clamp(0.6 + 0.7 * wave, 0.15, 1.0));
  }
  return colour;
}

void Canvas::add(Index x, Index y, const Colour& colour, double strength) {
  Colour& pixel = pixels_[y * width_ + x];
  for (int part = 0; part < 3; ++part)
    pixel.at(part) =
        std::min(1.0F, pixel.at(part) + colour.at(part) * static_cast<float>(strength));
}

void Canvas::blend(Index x, Index y, const Colour& colour, double opacity) {
  if (x < 0 || y < 0 || x >= width_ || y >= height_) return;
  Colour& pixel = pixels_[y * width_ + x];
  for (int part = 0; part < 3; ++part)
    pixel.at(part) = std::lerp(pixel.at(part), colour.at(part),
                               static_cast<float>(std::clamp(opacity, 0.0, 1.0)));
}

void Canvas::fill(Range x, Range y, const Colour& colour, double opacity) {
  for (Index row = y.begin; row < y.end; ++row) {
    for (Index column = x.begin; column < x.end; ++column) blend(column, row, colour, opacity);
  }
}

void Canvas::line(Point from, Point to, const Colour& colour, double opacity) {
  const double length = std::max(std::abs(to.x - from.x), std::abs(to.y - from.y));
  if (!(std::abs(from.x) + std::abs(from.y) + length < 1e5)) return;
  const Index steps = std::llround(length) + 1;
  for (Index i = 0; i <= steps; ++i) {
    const double along = static_cast<double>(i) / static_cast<double>(steps);
    blend(std::llround(std::lerp(from.x, to.x, along)),
          std::llround(std::lerp(from.y, to.y, along)), colour, opacity);
  }
}

void Canvas::ring(Point centre, double radius, const Colour& colour) {
  if (!(std::abs(centre.x) + std::abs(centre.y) < 1e5)) return;
  for (Index y = std::llround(centre.y - radius) - 2; y <= std::llround(centre.y + radius) + 2;
       ++y) {
    for (Index x = std::llround(centre.x - radius) - 2; x <= std::llround(centre.x + radius) + 2;
         ++x) {
      const double distance =
          std::hypot(static_cast<double>(x) - centre.x, static_cast<double>(y) - centre.y);
      blend(x, y, colour, 1.3 - std::abs(distance - radius));
    }
  }
}

void Canvas::text(Index x, Index y, std::string_view text, const Colour& colour) {
  for (const char letter : text) {
    const std::size_t found = letters.find(letter);
    for (Index dot = 0; dot < 45 && found != std::string_view::npos; ++dot) {
      const Index left = x + 2 * (dot % 5);
      const Index top = y + 2 * (dot / 5);
      if ((glyphs.at(found).at(dot / 5) & (16U >> (dot % 5))) != 0)
        fill({left, left + 2}, {top, top + 2}, colour);
    }
    x += letter_width;
  }
}

void Canvas::paste(const Canvas& other, Index x, Index y) {
  for (Index i = 0; i < std::ssize(other.pixels_); ++i)
    blend(x + i % other.width_, y + i / other.width_, other.pixels_[i], 1);
}

std::string Canvas::png() const {
  std::vector<std::uint8_t> bytes;
  bytes.reserve(3 * pixels_.size());
  for (const Colour& pixel : pixels_) {
    for (const float part : pixel)
      bytes.push_back(static_cast<std::uint8_t>(std::lround(255 * part)));
  }
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(width_);
  image.height = static_cast<png_uint_32>(height_);
  image.format = PNG_FORMAT_RGB;
  png_alloc_size_t size = bytes.size() + bytes.size() / 16 + height_ + 4 * kibibyte;
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size, 0, bytes.data(), 0, nullptr) == 0)
    fail(ErrorKind::io, "the picture cannot be encoded: {}.",
         static_cast<const char*>(image.message));
  file.resize(size);
  return file;
}

}  // namespace voxmill::previews
