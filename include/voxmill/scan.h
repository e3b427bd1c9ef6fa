#pragma once

#include "voxmill/volume.h"

namespace voxmill {

/// With R a frame at position p of its scan, D the dark, F the flats and I the ring current times
/// the exposure: ((R - D(p)) / I(p)) / sum over k of w_k(p) (F_k - D(k)) / I_k. The options from
/// `distortion` to `minus_log` apply after that, in their order here.
struct FlatFieldOptions {
  std::string interpolation;  ///< Between runs: linear (the default) or nearest.
  /// per-flat (the default where currents are known), off, or one of nabu's forms: the quotient
  /// without currents, times the flats' current over I(p), where that is the nearest flat's or is
  /// interpolated.
  std::string current;
  std::string flat_method;              ///< Of a run of flats: median (the default) or mean.
  std::string dark_method;              ///< Of a run of darks: mean (the default) or median.
  std::optional<double> nan_value = 1;  ///< In place of a quotient that is not finite.
  bool distortion = false;              ///< Move the flat onto each frame first.
  std::int64_t distortion_tile = 100;   ///< The side, in pixels, of what moves as one.
  /// A pixel this far above the median of its 3 x 3 neighbourhood becomes that median.
  std::optional<double> hot_pixels;
  bool double_flat = false;  ///< Divide by the mean of all corrected frames.
  bool minus_log = false;    ///< -ln(clip(q, 1e-6, 10)).
  /// Take frames and angles as they are: refuse none that seem wrong, and leave none out.
  bool trust_scan = false;
};

/// Flats or darks: one frame, or a run of them along z.
struct FrameRun {
  Volume frames;
  std::int64_t position = 0;      ///< In the scan, of its first frame.
  std::optional<double> current;  ///< Of flats.
};

/// Flats and darks, reduced and in memory. An immutable value.
class VOXMILL_API FlatField {
 public:
  /// Reads the runs, and throws for those that cannot be flats or darks. With no darks, the dark
  /// is 0.
  FlatField(const std::vector<FrameRun>& flats, const std::vector<FrameRun>& darks,
            const FlatFieldOptions& options = {}, const RunOptions& run = {});

  /// The corrected frames, float32 and lazy; `distortion` and `double_flat` each read them once
  /// now. `positions` are 0, 1, ... by default. Each list has a value for each frame, or none.
  Volume operator()(const Volume& radios, const std::vector<std::int64_t>& positions = {},
                    const std::vector<double>& currents = {}, const RunOptions& run = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// In place of what a scan's file says, or where it says nothing.
struct ScanOptions {
  OpenOptions input;
  /// Any input, with "@P" after it to stand at position P. Of another scan, its flats or its darks.
  /// A file of nabu's reduced frames gives all its runs.
  std::vector<std::string> flats;
  std::vector<std::string> darks;
  /// Of the file's frames, flats and darks counted.
  std::vector<Slice> skip_frames;
  /// For each of the file's frames, or for each projection. As text: an HDF5 dataset, which
  /// "::/path" finds in the scan's file; a text file with a number on each line; or "FIRST:LAST",
  /// for even steps over the projections.
  std::vector<double> angles;
  std::string angles_from;
  std::vector<double> currents;
  std::string currents_from;
  bool exposure = true;  ///< Whether the file's exposure times count.
  /// z counts projections. Flats and darks are cropped and binned alike, before any division.
  std::map<char, Slice> crop;
  std::vector<std::int64_t> bin;  ///< For y and x, or one for both.
};

/// A tomography scan whose parts have been found. An immutable value.
class VOXMILL_API Scan {
 public:
  struct State;
  explicit Scan(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  /// Of each projection, in degrees. Empty if they are not known.
  std::vector<double> angles() const;
  /// What a user should know, such as that no darks were found.
  std::vector<Remark> notes() const;
  /// For people: lines that say which flats, darks, currents and angles are used.
  std::string describe() const;

  /// The corrected projections along z, float32 and lazy, with a flipped detector turned back. This
  /// call reads the flats and darks, and checks them against three of the projections.
  Volume corrected(const RunOptions& run = {}) const;
  /// The same, but only for dry runs: it reads nothing, and reading it throws.
  Volume outline() const;

 private:
  std::shared_ptr<const State> state_;
};

/// Finds the parts of NXtomo, other NeXus or Data Exchange; any other input is projections alone.
/// No frame is read, but for a single flat or dark that may be a placeholder.
VOXMILL_API Scan open_scan(const std::filesystem::path& path, const ScanOptions& scan = {},
                           const FlatFieldOptions& options = {});

}  // namespace voxmill
