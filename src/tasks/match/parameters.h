#pragma once

#include "recipe/option_tables.h"
#include "voxmill/match.h"
#include "voxmill/templates.h"

namespace voxmill {

/// The arguments of a search as the command and Python take them, without the tomograms.
/// In a path, "{name}" stands for the name of the tomogram.
struct MatchRequest {
  MatchOptions options;
  std::optional<Volume> particle;  ///< The template, unless `template_file` names it.
  std::filesystem::path template_file;
  // Where these are set, the files are read into `options`.
  std::filesystem::path mask_file;
  std::filesystem::path target_mask_file;
  std::filesystem::path rotations_file;
};

Parameters parameters_of(MatchRequest& request);
/// The parameters of a request that refining uses too: the mask, the template's and the filters.
Parameters refining_parameters(MatchRequest& request);

/// The table leaves out the masks and the list of rotations, which are not plain values.
Parameters parameters_of(MatchOptions& options);
/// The parameters of a search that say how the template is prepared.
Parameters template_parameters(MatchOptions& options);

Parameters parameters_of(FilterOptions& options);
Parameters parameters_of(PickOptions& options);
Parameters parameters_of(ExportOptions& options);
Parameters parameters_of(TemplateOptions& options);
Parameters parameters_of(RotationOptions& options);
/// The table leaves out the matrix and the mask.
Parameters parameters_of(TransformOptions& options);

}  // namespace voxmill
