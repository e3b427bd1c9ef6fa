#pragma once

#include "recipe/recipe.h"
#include "voxmill/voxmill.h"

namespace voxmill {

/// All that `voxmill convert` and `voxmill.convert` are asked to do.
struct Conversion {
  std::filesystem::path input;
  std::filesystem::path output;
  OpenOptions opening;
  std::vector<Call> steps;
  WriteOptions layout;
  bool into = false;  ///< Whether the output is an existing array, whose voxels are replaced.
  /// A C++ program's own steps, which come first. No recipe can record them.
  decltype(ConvertOptions::steps) own_steps;
};

Report run_conversion(const Conversion& request, const RunOptions& run);
/// The same for a volume that is open already. The request's input is ignored.
Report convert_volume(const Volume& volume, const Conversion& request, const RunOptions& run);

/// Applies the steps of `request` to a volume, and writes the result. If a step has to measure the
/// volume, all that the output could refuse is checked before that.
Report write_after_steps(const Volume& volume, const Conversion& request, const RunOptions& run);

}  // namespace voxmill
