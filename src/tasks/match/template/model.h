#pragma once

#include "base/file.h"
#include "tasks/match/rotations/spline.h"

namespace voxmill::matching {

struct Atom {
  Point position{};   ///< In angstroms.
  double weight = 0;  ///< How strongly it scatters electrons forwards, times its occupancy.
};

struct Model {
  std::vector<Atom> atoms;
  std::string summary;  ///< A sentence that says what was read, and which assembly was made.
};

/// Whether a file is PDB or mmCIF, gzipped or not.
bool looks_like_model(const Path& path);

/// Reads the file's first model. See TemplateOptions for `assembly`. Errors name the file.
Model read_model(const Path& path, const std::string& assembly, Index budget);

}  // namespace voxmill::matching
