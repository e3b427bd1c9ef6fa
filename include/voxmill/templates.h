#pragma once

#include "voxmill/volume.h"

namespace voxmill {

/// Lengths are angstroms.
struct TemplateOptions {
  double voxel_size = 0;  ///< The tomogram's voxel size. It must be given.
  /// The side of the box, in voxels. Default: large enough for the mask.
  std::optional<std::int64_t> box;
  /// The resolution at which a Gaussian low-pass passes half. Default: two voxels.
  std::optional<double> lowpass;
  bool invert = false;  ///< Makes the density negative, for dark particles.
  bool mirror = false;  ///< Mirrors the template along x.
  /// The biological assembly of a model. Default: its first. "none" takes the atoms as they are.
  std::string assembly;

  std::string mask_shape = "sphere";  ///< sphere, ellipsoid, cylinder (along z), or density.
  /// The size up to which the mask is 1: a sphere's radius; an ellipsoid's radii along z, y and x;
  /// a cylinder's half height and radius; or the distance from the density. By default the mask
  /// just encloses the density.
  std::vector<double> mask_size;
  /// The width over which the mask then falls to 0. Default: three voxels.
  std::optional<double> mask_edge;
  double threshold = 0.15;  ///< The fraction of the greatest value that counts as density.
  std::optional<double> map_voxel_size;  ///< A map's voxel size, in place of the one it states.
};

/// Two cubes of float32, with the centre of mass at voxel floor(n / 2).
struct Template {
  Volume density;
  Volume mask;
};

VOXMILL_API Template make_template(const Volume& map, const TemplateOptions& options,
                                   const RunOptions& run = {});
/// Takes a map, or a PDB or mmCIF file, which may be gzipped.
VOXMILL_API Template make_template(const std::filesystem::path& path,
                                   const TemplateOptions& options, const RunOptions& run = {});

/// Opens a map as it is, or draws an atomic model as the default template for `tomogram`.
VOXMILL_API Volume open_template(const std::filesystem::path& path, const Volume& tomogram);

}  // namespace voxmill
