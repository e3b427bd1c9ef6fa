#pragma once

#include "tasks/match/picks/pick_file.h"

namespace voxmill::matching {

/// The columns of a STAR or TSV file that go into a new file of the same picks.
struct KeptColumns {
  Row names;
  std::vector<Row> rows;  ///< There is one for each pick, unless there are no names.

  /// Chooses all columns of `source` that refining does not change, for a file of the kind
  /// `output`. A STAR file that is given `tilt_pixel_size` counts its coordinates in that.
  static KeptColumns of(const PickFile* source, PickKind output, std::string_view name_column = {},
                        std::optional<double> tilt_pixel_size = {});

  /// Returns the cells of one pick, each after a separator.
  std::string cells(std::size_t pick, char separator,
                    std::string (*format)(const std::string&)) const;
};

/// Whether `source` has columns that a file of the kind `output` has no place for.
bool loses_columns(const PickFile& source, PickKind output);

}  // namespace voxmill::matching
