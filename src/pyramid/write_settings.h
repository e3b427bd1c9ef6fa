#pragma once

#include "voxmill/options.h"
#include "zarr/new_array.h"

namespace voxmill {

/// A write's options, checked and with their defaults filled in: `ome_version`, `separator` and
/// `codec` are never empty here. They are resolved once for an output, and all below only reads.
struct WriteSettings : WriteOptions {
  /// `usual_version` is the version of OME-Zarr to write if the options name none.
  explicit WriteSettings(const WriteOptions& options, std::string_view usual_version = "0.5");

  int zarr_format = 3;
  zarr::Compression compression;
  Json::Object group_attributes;  ///< The members of `attributes`.
};

/// Whether the options say how many levels there are, or give their factors, shapes or paths.
bool chooses_levels(const WriteOptions& options);

}  // namespace voxmill
