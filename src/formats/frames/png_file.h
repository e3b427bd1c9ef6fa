#pragma once

#include <memory>

#include "base/file.h"

namespace voxmill {

/// What the start of a PNG file says. The values are those that are stored, whatever its gamma or
/// profile. Grey of 1, 2 or 4 bits is spread from 0 to 255, as the format defines.
struct PngHeader {
  Index height = 0;
  Index width = 0;
  Index samples = 1;  ///< They are grey; grey and alpha; red, green and blue; or those and alpha.
  DType dtype = DType::uint8;
  /// The colours that the values stand for, as 0xRRGGBB. A palette of greys is applied, and is not
  /// listed here.
  std::vector<std::uint32_t> palette;
  double x_per_meter = 0;  ///< The pixels in a meter, or 0 if they are not stated.
  double y_per_meter = 0;

  Index byte_count() const { return height * width * samples * item_size(dtype); }
  std::string describe() const;
  bool has_pixels_of(const PngHeader& other) const;
};

/// An open PNG file, for one thread. Errors name it.
class PngFile {
 public:
  explicit PngFile(const Path& path);
  PngFile(const PngFile&) = delete;
  PngFile& operator=(const PngFile&) = delete;
  ~PngFile();

  const PngHeader& header() const { return header_; }
  /// Decodes all pixels in C order. It may be called once.
  void decode(Bytes out);

  /// Returns the most memory that an open file takes.
  static Index working_bytes(const PngHeader& header);

 private:
  struct State;
  std::unique_ptr<State> state_;
  PngHeader header_;
};

}  // namespace voxmill
