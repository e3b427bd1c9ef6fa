#pragma once

#include "voxmill/volume.h"

namespace voxmill {

/// With R a frame at position p of its scan, D the dark, F the flats and I the ring current times
/// the exposure: ((R - D(p)) / I(p)) / sum over k of w_k(p) (F_k - D(k)) / I_k. The options from
/// `distortion` to `minus_log` apply after that, in their order here.
struct FlatFieldOptions {
  /// How runs are mixed between their positions: linear (the default) or nearest.
  std::string interpolation;
  /// How the ring current counts: per-flat (the default where currents are known), off, or as in
  /// nabu. Its forms, nearest and interpolated, take the quotient without currents, times the
  /// nearest flat's or the interpolated current over I(p).
  std::string current;
  std::string flat_method;  ///< How a run of flats becomes one: median (the default) or mean.
  std::string dark_method;  ///< How a run of darks becomes one: mean (the default) or median.
  /// The flats are multiplied by this, less their dark: 2 suits flats of half the exposure.
  double flat_factor = 1;
  /// A quotient that is not finite or not positive is filled from the good ones along its row.
  bool fill_dead = false;
  std::optional<double> nan_value = 1;  ///< It replaces a quotient that is not finite.
  bool distortion = false;              ///< Move the flat onto each frame first.
  /// The side of the tiles that move as one, by default 100 pixels. Setting it implies
  /// `distortion`.
  std::optional<std::int64_t> distortion_tile;
  /// A pixel this far above the median of its 3 x 3 neighbourhood becomes that median.
  std::optional<double> hot_pixels;
  /// Ranges of y and x that the sample never enters, counted as a crop counts them. Each frame is
  /// divided by its mean there.
  std::map<char, Slice> air;
  bool double_flat = false;  ///< Divide by the mean of all corrected frames.
  /// The ratio delta / beta for Paganin's phase retrieval, which also needs a pixel size.
  std::optional<double> paganin;
  std::optional<double> energy;    ///< The beam's energy in keV, in place of the file's.
  std::optional<double> distance;  ///< From sample to detector in mm, in place of the file's.
  bool minus_log = false;          ///< -ln(clip(q, 1e-6, 10)).
  /// Take frames and angles as they are: refuse none that seem wrong, and leave none out.
  bool trust_scan = false;
};

/// Flats or darks: one frame, or a run of them along z.
struct FrameRun {
  Volume frames;
  std::int64_t position = 0;      ///< The position of its first frame in the scan.
  std::optional<double> current;  ///< The ring current. Only flats need one.
};

/// Flats and darks, reduced and in memory. An immutable value.
class VOXMILL_API FlatField {
 public:
  /// Reads the runs, and throws for those that cannot be flats or darks. `run` is told of frames
  /// that are left out. With no darks, the dark is 0.
  FlatField(const std::vector<FrameRun>& flats, const std::vector<FrameRun>& darks,
            const FlatFieldOptions& options = {}, const RunOptions& run = {});

  /// The corrected frames, float32 and lazy; `distortion`, `air` and `double_flat` each read them
  /// once now. `positions` are 0, 1, ... by default. Each list has a value for each frame, or none.
  Volume operator()(const Volume& radios, const std::vector<std::int64_t>& positions = {},
                    const std::vector<double>& currents = {}, const RunOptions& run = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// These options replace what a scan's file says, or supply what it lacks.
struct ScanOptions {
  OpenOptions input;
  /// Each is any input, with "@P" after it to stand at position P. Another scan gives its flats or
  /// its darks, and a file of nabu's reduced frames gives all its runs.
  std::vector<std::string> flats;
  std::vector<std::string> darks;
  /// Frames to leave out. They are numbered as in the file, flats and darks too.
  std::vector<Slice> skip_frames;
  /// The angles have a value for each of the file's frames, or for each projection. `angles_from`
  /// names an HDF5 dataset, which "::/path" finds in the scan's file; or a text file with a number
  /// on each line; or is "FIRST:LAST", for even steps over the projections.
  std::vector<double> angles;
  std::string angles_from;
  std::vector<double> currents;
  std::string currents_from;
  bool exposure = true;  ///< Whether the file's exposure times count.
  /// z counts projections. Flats and darks are cropped and binned alike, before any division.
  std::map<char, Slice> crop;
  std::vector<std::int64_t> bin;  ///< Factors for y and x, or one for both.
};

/// Where the axis of rotation lies on the detector.
struct Centre {
  /// A column of the corrected projections, so after any flip, crop and binning. The middle of
  /// their first pixel is 0.
  double centre = 0;
  double confidence = 0;  ///< From 0 to 1. Below a half, the centre is doubtful.
  /// Whether the scan covers a whole turn with the axis near one side of the detector.
  bool half_acquisition = false;
  /// The cause of a low confidence, as a sentence without its capital. Otherwise it is empty.
  std::string doubt;

  bool is_doubtful() const { return confidence < 0.5; }
};

/// How a scan becomes slices. Each word is by default the first of those that it may be.
struct ReconstructOptions {
  std::optional<double> centre;  ///< It is counted as in `Centre`. Without one, it is found.
  std::string rings;             ///< auto removes the stripes that become rings; off leaves them.
  std::string filter;            ///< ramp, shepp-logan or hann.
  std::string half_acquisition;  ///< auto, on or off.
  /// auto, on or off: whether -ln of the projections is taken. With auto it is, unless the scan has
  /// no flats and records that this was done.
  std::string logarithm;
  // These take the place of the scan's FlatFieldOptions of the same names.
  std::optional<double> paganin;
  std::optional<double> energy;
  std::optional<double> distance;
};

/// A tomography scan whose parts have been found. An immutable value.
class VOXMILL_API Scan {
 public:
  struct State;
  explicit Scan(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  /// The angle of each projection in degrees, or none if they are not known.
  std::vector<double> angles() const;
  /// The warnings that finding the parts gave, such as that there are no darks.
  std::vector<Remark> notes() const;
  /// Lines of text that say which flats, darks, currents and angles are used.
  std::string describe() const;

  /// The corrected projections along z, float32 and lazy, with a flipped detector turned back. This
  /// call reads the flats and darks, checks them against three of the projections, and tells `run`
  /// the warnings that come of that.
  Volume corrected(const RunOptions& run = {}) const;
  /// The shape and metadata of the corrected projections, for dry runs. Reading it throws.
  Volume outline() const;
  /// The slices along z, float32 and lazy: in 1/cm if there is a pixel size, and otherwise per
  /// pixel. This call reads the flats and darks, and finds the centre unless it is given. It throws
  /// `doubtful_centre` if that is not sure.
  Volume reconstruct(const ReconstructOptions& options = {}, const RunOptions& run = {}) const;
  /// Finds the centre of rotation, from 32 of the projections. A doubtful centre is no error here.
  Centre find_centre(const RunOptions& run = {}) const;

 private:
  std::shared_ptr<const State> state_;
};

/// Finds the parts of NXtomo, other NeXus or Data Exchange; any other input is projections alone.
/// No frame is read, but for a single flat or dark that may be a placeholder.
VOXMILL_API Scan open_scan(const std::filesystem::path& path, const ScanOptions& scan = {},
                           const FlatFieldOptions& options = {});

}  // namespace voxmill
