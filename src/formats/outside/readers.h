#pragma once

#include "base/file.h"
#include "base/json/json.h"
#include "voxmill/voxmill.h"

// Vendors' formats are read by their own libraries, which are written in Python. A front end that
// can reach those says so here. They are asked only for a file that the engine has refused.

namespace voxmill {

struct OutsideImage {
  /// The members are format, details, name, acquired, dimensions (each with letter, scale,
  /// translation and unit), levels (each with shape and dimensions), channels (each with name,
  /// colour, excitation and emission), files, notes (each with code, text and is_warning), and
  /// gaps (each with begin and end).
  Json facts;
  LazyArray voxels;
};

struct OutsideFile {
  Index image_count = 0;  ///< It is 0 if no reader takes the file.
  std::function<OutsideImage(Index image, int level)> open;
  /// If no reader takes the file, this says whether that is because they are not installed.
  bool lacks_readers = false;
  std::string cause;  ///< A sentence that says more of why, if there is one.
};

/// `format` is a name in the table of formats, or is empty for a file that none recognises.
using OutsideReaders = OutsideFile (*)(const Path& file, std::string_view format);

/// Call this before any file is opened. Without it, no reader is installed.
void set_outside_readers(OutsideReaders readers);

inline constexpr std::string_view install_advice =
    "To read it, install the readers for microscopes: pip install \"voxmill[microscopes]\"";

}  // namespace voxmill
