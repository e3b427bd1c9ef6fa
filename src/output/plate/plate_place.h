#pragma once

#include "engine/context.h"
#include "zarr/node.h"

// A well or one of its fields is written into a plate as any output is: it is made beside its
// place and moved there. Then the well and the plate list it, under a lock that all writers share.

namespace voxmill {

/// The place of an output that is named PLATE/ROW/COLUMN or PLATE/ROW/COLUMN/FIELD.
struct PlatePlace {
  Path plate;
  std::string row;
  std::string column;
  std::string field;    ///< It is empty if the output is the whole well.
  std::string version;  ///< The plate's version of OME-Zarr. It is empty if there is no plate yet.

  /// Returns nothing for any other path. A plate that does not exist yet must end in .zarr.
  static std::optional<PlatePlace> of(const Path& path);

  /// Throws if the plate cannot take an output of this version here.
  void check(std::string_view own_version) const;

  /// Calls `move`, which puts the output into its place, and then lists it.
  void fill(std::string_view own_version, const Context& context,
            const std::function<void()>& move) const;

  /// Removes the folders that were made for an output which has failed.
  void remove_empty_folders() const;
};

}  // namespace voxmill
