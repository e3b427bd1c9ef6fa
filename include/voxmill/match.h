#pragma once

#include <variant>

#include "voxmill/rotations.h"

namespace voxmill {

// Lengths are angstroms, or voxels where the tomogram has no voxel size with a unit.

/// At most one of the first three. With none, one false alarm is allowed.
struct PickOptions {
  std::optional<std::int64_t> count;
  std::optional<double> false_alarms;  ///< How many picks noise alone is expected to give.
  std::optional<double> min_score;
  std::optional<double> min_distance;  ///< Between picks. Default: the mask's radius.
  double border = 0;                   ///< Picks stay this far from the tomogram's edges.
  bool subvoxel = true;                ///< Refine positions by a parabola through three scores.
  bool refine = false;  ///< Then refine positions and angles on the tomogram itself; see `refine`.
};

/// A value for each tilt, or the file that has them.
using PerTilt = std::variant<std::vector<double>, std::filesystem::path>;

/// What the microscope did to the particles, and what is to be done about the noise.
struct FilterOptions {
  // On both tomogram and template.
  std::optional<double> lowpass;  ///< The resolution at which a Gaussian passes half.
  std::optional<double> highpass;
  bool whiten = false;
  /// On the tomogram: voxels over so many deviations from its median become that, with those near.
  std::optional<double> suppress_beads;

  // On the template, after it is rotated.
  std::optional<std::pair<double, double>> tilt_range;  ///< In degrees, for a binary wedge.
  PerTilt tilts;  ///< Or in degrees, for a sum of central slices.
  PerTilt dose;   ///< Accumulated before each tilt, in electrons per square angstrom.
  std::optional<double> dose_per_tilt;   ///< In place of that, in the order of an mdoc.
  std::string dose_weighting = "grant";  ///< Grant and Grigorieff's curve, or "b-factor".
  PerTilt defocus;  ///< In micrometers, underfocus positive. One value stands for all.
  // These three are by default what the files above say, or else 300, 2.7 and 0.07.
  std::optional<double> voltage;               ///< In kV.
  std::optional<double> spherical_aberration;  ///< In mm.
  std::optional<double> amplitude_contrast;
  std::optional<double> phase_shift;  ///< In degrees. Default: as the defocus file says, or 0.
  bool phase_flipped = false;         ///< Whether the tomogram is corrected for the CTF.
  std::string tilt_axis = "y";        ///< With a minus before it, the angles change their sign.
  std::string beam_axis = "z";
};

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

  std::string name;  ///< For rlnTomoName. Default: see `tomogram_name`.
  /// A folder for the results. Without one they are held in memory, beside the memory budget.
  std::filesystem::path output;
  std::string maps = "mrc";  ///< Or "zarr": the format of the two maps in that folder.
  bool overwrite = false;
  bool dry_run = false;  ///< Only `report` of the result is then of use.

  FilterOptions filters;
  bool invert = false;  ///< The template's contrast.
  bool mirror = false;  ///< The template, along x.
  /// Searches for a template with scrambled phases too, and takes its scores away.
  bool background = false;
  /// Searches a binned tomogram, and scores only its candidates at full resolution.
  bool coarse_to_fine = false;
  std::optional<std::int64_t> candidates;  ///< Of that. Default: all that have a chance.
  PickOptions picking;                     ///< For the folder's picks.star.
  bool report = false;                     ///< Whether the folder gets report.html and average.mrc.
};

/// Its position is in the grid of the volume that was searched. Files of picks have it in the grid
/// of that volume's stored level 0, as it was before any lazy crop or binning.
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
  /// size, or in reading the size that the file states.
  std::optional<double> tilt_pixel_size;
  bool overwrite = false;
  bool dry_run = false;  ///< Check, but write nothing.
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
  /// Of the tomogram.
  const std::string& name() const;

  /// Local maxima, the best first.
  std::vector<Pick> pick(const PickOptions& options = {}, const RunOptions& run = {}) const;
  void write_picks(const std::filesystem::path& path, const std::vector<Pick>& picks,
                   const ExportOptions& options = {}, const RunOptions& run = {}) const;

  // These read the tomogram again, as does picking with `refine`. Its memory must still be valid.

  /// The mean of the picked particles, each turned back to lie as the template does.
  Volume average(const std::vector<Pick>& picks, const RunOptions& run = {}) const;
  /// One HTML page on the picks that `picking` gave.
  void write_report(const std::filesystem::path& path, const std::vector<Pick>& picks,
                    const PickOptions& picking = {}, bool overwrite = false,
                    const RunOptions& run = {}) const;

 private:
  friend State;
  std::shared_ptr<const State> state_;
};

/// The picks of one tomogram.
struct TomogramPicks {
  Volume tomogram;  ///< Or any volume on its grid that was cropped and binned as it was.
  std::vector<Pick> picks;
  std::string name;  ///< Default: see `tomogram_name`.
  /// The search that gave the picks. If it is set, its grid counts in place of `tomogram`'s.
  std::optional<Match> search;
};

/// Scores `particle`, the template, at every voxel of the tomogram under every rotation. A hit is
/// reported where the template's voxel floor(n / 2) lands.
VOXMILL_API Match match(const Volume& tomogram, const Volume& particle,
                        const MatchOptions& options = {}, const RunOptions& run = {});

/// The tomogram's file name, less its ending.
VOXMILL_API std::string tomogram_stem(const Volume& tomogram);

/// The default name: the stem, less what RELION and Warp add to the name of a tilt series. Both
/// rec_TS_01.mrc and TS_01_10.00Apx.mrc are TS_01.
VOXMILL_API std::string tomogram_name(const Volume& tomogram);

/// Opens the output folder of a search.
VOXMILL_API Match open_match(const std::filesystem::path& folder);

/// Searches each tomogram into a folder of its name in `folder`, and writes all their picks to one
/// picks.star there. `options_for` gets the tomogram's stem. All are checked before the first is
/// searched, and those that an earlier call has finished are not searched again.
VOXMILL_API std::vector<Match> match_all(
    const std::vector<Volume>& tomograms, const Volume& particle,
    const std::filesystem::path& folder,
    const std::function<MatchOptions(const std::string&)>& options_for, const RunOptions& run = {});

/// Opens the output folder of `match_all`, or of one search.
VOXMILL_API std::vector<Match> open_matches(const std::filesystem::path& folder);

/// Moves and turns each pick to the nearest maximum of the score flc. Of the options, it takes the
/// mask, the order, the filters, `invert` and `mirror`.
VOXMILL_API std::vector<Pick> refine(const Volume& tomogram, const Volume& particle,
                                     const std::vector<Pick>& picks,
                                     const MatchOptions& options = {}, const RunOptions& run = {});

/// The picks of `tomogram` in a STAR, Dynamo or TSV file, which must have their angles. Of the
/// options, it takes the name and the tilt series' pixel size.
VOXMILL_API std::vector<Pick> read_picks(const std::filesystem::path& path, const Volume& tomogram,
                                         const ExportOptions& options = {});

VOXMILL_API void write_picks(const std::filesystem::path& path,
                             const std::vector<TomogramPicks>& lists,
                             const ExportOptions& options = {}, const RunOptions& run = {});

}  // namespace voxmill
