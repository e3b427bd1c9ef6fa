#pragma once

#include "base/file.h"
#include "formats/ome_zarr/collection.h"
#include "formats/pattern/name_pattern.h"
#include "voxmill/options.h"

namespace voxmill {

/// The images that a pattern makes of a folder, as far as the files' names tell.
struct Arrangement {
  struct File {
    std::string name;  ///< Its path within the folder.
    Index cell = 0;    ///< Its place among `counts`, in C order.
  };
  struct Image {
    std::string key;          ///< "B/3/0" in a plate, and "0" otherwise.
    std::string title;        ///< The well and the field as the files number them: "B3 field 1".
    std::vector<File> files;  ///< They are in the order of their cells.
  };

  Path folder;
  NamePattern pattern;
  /// "plate", "well" or "series". It is empty for a plain image.
  std::string kind;
  /// The places along t, c and z. They are the same for all images, so a lost file is noticed.
  Shape counts = ones;
  /// The text that the names have at each of those places.
  std::array<std::vector<std::string>, 3> texts;
  std::optional<double> time_step;  ///< In seconds.
  std::vector<Image> images;
  std::vector<Remark> notes;

  /// The name that opens one image: "FOLDER::B/3/0".
  Path address_of(const Image& image) const;
  /// The groups around the images of a plate or a well, and the images' keys.
  Collection collection() const;
};

/// Arranges a folder by the pattern in `options`, and opens no file. `part` may choose a well, as
/// "B/3" does, or an image.
Arrangement arrange_folder(const Path& folder, std::string_view part, const OpenOptions& options);

/// Returns nothing unless `options` has a pattern that makes a plate, a well or a series of the
/// input. Errors name the input.
std::optional<Arrangement> find_arranged_images(const Path& input, const OpenOptions& options);

}  // namespace voxmill
