#pragma once

#include "voxmill/rotations.h"

namespace voxmill {

// Lengths are angstroms, or voxels where the tomogram has no voxel size with a unit.

struct MatchOptions {
  /// Weights from 0 to 1, of the template's shape. Default: a soft sphere round the template.
  std::optional<Volume> mask;
  /// Of the tomogram's shape. Where it is 0, nothing is searched; with mcc, nothing is compared.
  std::optional<Volume> target_mask;
  std::string score = "flc";  ///< flc, cc, lcc or mcc.
  int order = 3;              ///< Of the B-spline that rotates the template, from 0 to 5.
  bool float64 = false;       ///< Compute in double precision, as a check.

  // At most one of these three. With none, the step follows from the mask's diameter.
  std::vector<Rotation> rotations;
  std::optional<double> angular_step;  ///< In degrees; see rotation_set.
  std::optional<double> diameter;      ///< Of the particle: the step is 2 voxels / diameter.
  RotationOptions rotation_options;    ///< Its `dimensions` follow the tomogram.

  std::string name;  ///< For rlnTomoName. Default: the tomogram's file name, less its ending.
  /// A folder for the results. Without one they are held in memory, beside the memory budget.
  std::filesystem::path output;
  std::string maps = "mrc";  ///< Or "zarr": the format of the two maps in that folder.
  bool overwrite = false;
  bool dry_run = false;  ///< Only `report` of the result is then of use.
};

/// At most one of the first three. With none, one false alarm is allowed.
struct PickOptions {
  std::optional<std::int64_t> count;
  std::optional<double> false_alarms;  ///< How many picks noise alone is expected to give.
  std::optional<double> min_score;
  std::optional<double> min_distance;  ///< Between picks. Default: the mask's radius.
  double border = 0;                   ///< Picks stay this far from the tomogram's edges.
  bool subvoxel = true;                ///< Refine positions by a parabola through three scores.
};

struct Pick {
  double x = 0;  ///< In voxels, from 0.
  double y = 0;
  double z = 0;
  double rot = 0;  ///< RELION's angles, in degrees.
  double tilt = 0;
  double psi = 0;
  double score = 0;
};

struct ExportOptions {
  /// relion5, relion4, warp, dynamo or tsv. Default: by the ending, .star, .tbl or .tsv.
  std::string format;
  std::string name;  ///< Of the tomogram, in place of the search's.
  /// For relion4, whose coordinates count pixels of the unbinned tilt series. Default: the voxel
  /// size.
  std::optional<double> tilt_pixel_size;
  bool overwrite = false;
};

/// The result of a search: for each voxel the best score, and the rotation that gave it.
class VOXMILL_API Match {
 public:
  struct State;
  explicit Match(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  /// float32.
  Volume scores() const;
  /// float32: a place in `rotations`, or -1 where nothing was searched.
  Volume rotation_index() const;
  const std::vector<Rotation>& rotations() const;
  /// The root mean square of the scores of all rotations, at all voxels that have one.
  double sigma() const;
  const Report& report() const;

  /// Local maxima, the best first.
  std::vector<Pick> pick(const PickOptions& options = {}, const RunOptions& run = {}) const;
  void write_picks(const std::filesystem::path& path, const std::vector<Pick>& picks,
                   const ExportOptions& options = {}, const RunOptions& run = {}) const;

 private:
  std::shared_ptr<const State> state_;
};

/// Scores `particle`, the template, at every voxel of the tomogram under every rotation. A hit is
/// reported where the template's voxel floor(n / 2) lands.
VOXMILL_API Match match(const Volume& tomogram, const Volume& particle,
                        const MatchOptions& options = {}, const RunOptions& run = {});

/// Opens the output folder of a search.
VOXMILL_API Match open_match(const std::filesystem::path& folder);

}  // namespace voxmill
