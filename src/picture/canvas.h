#pragma once

#include <string>
#include <vector>

#include "base/box.h"

namespace voxmill::previews {

/// Red, green and blue, from 0 to 1.
using Colour = std::array<float, 3>;

/// Returns a bright colour that is far from those of neighbouring numbers.
Colour colour_of(std::uint64_t number);

/// A place in pixels, whose centres are at whole numbers.
struct Point {
  double x = 0;
  double y = 0;
};

/// A picture. What is drawn outside it is dropped.
class Canvas {
 public:
  Canvas(Index width, Index height, const Colour& colour = {})
      : width_(width), height_(height), pixels_(width * height, colour) {}

  Index width() const { return width_; }
  Index height() const { return height_; }

  /// Adds light, as channels do.
  void add(Index x, Index y, const Colour& colour, double strength);
  /// Covers what is there, by `opacity` from 0 to 1.
  void blend(Index x, Index y, const Colour& colour, double opacity);
  void fill(Range x, Range y, const Colour& colour, double opacity = 1);
  void line(Point from, Point to, const Colour& colour, double opacity = 1);
  void ring(Point centre, double radius, const Colour& colour);
  /// The font has only digits and ".mnpxyz", with "u" for micro and "A" for angstrom.
  void text(Index x, Index y, std::string_view text, const Colour& colour);
  void paste(const Canvas& other, Index x, Index y);

  std::string png() const;

  static constexpr Index letter_width = 12;
  static constexpr Index letter_height = 18;

 private:
  Index width_;
  Index height_;
  std::vector<Colour> pixels_;
};

}  // namespace voxmill::previews
