#pragma once

#include "formats/stored_image.h"

namespace voxmill {

/// What the header of one image of a FITS file says.
struct FitsImage {
  int unit = 1;                ///< The number of its header and data unit, counted from 1.
  std::vector<Index> lengths;  ///< The slowest comes first. The last two are y and x.
  std::vector<Dimension> dimensions;
  DType dtype = DType::uint8;  ///< The type of the values after BZERO and BSCALE.
  /// Where the voxels begin if they can be read without the library, and -1 if not.
  Index raw_offset = -1;
  bool has_flipped_sign = false;  ///< Whether BZERO turns signed values to unsigned ones, or back.
  bool marks_blanks = false;      ///< Whether stored integers stand for NaN where they are blank.
  std::string compression;        ///< It is empty if the image is not compressed.
  Index tile_height = 1;
  Index tile_planes = 1;
  std::optional<double> exposure;  ///< In seconds.
  std::string date;
  std::string name;
};

/// An open FITS file, for one thread. Its name is only ever that of a local file. Errors name it.
class FitsFile {
 public:
  explicit FitsFile(const Path& path);
  FitsFile(const FitsFile&) = delete;
  FitsFile& operator=(const FitsFile&) = delete;
  ~FitsFile();

  /// Returns the first `most` units that hold an image of two dimensions or more.
  std::vector<int> image_units(Index most);
  /// Throws if the file is too short for the image.
  FitsImage describe(int unit);
  /// Reads whole rows of one plane, of which the planes are counted in C order.
  void read_rows(const FitsImage& image, Index plane, Range rows, Bytes out);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace voxmill
