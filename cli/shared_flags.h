#pragma once

#include "command.h"
#include "run_flags.h"
#include "voxmill/voxmill.h"

// The groups of flags that several commands have. Each writes to an object that outlives parsing.

namespace voxmill::cli {

inline constexpr const char* input_help =
    "Zarr, OME-Zarr, .ozx, TIFF, EDF, a folder or quoted pattern of those, MRC, or "
    "FILE.h5::/dataset. Zarr also by http(s):// and s3://";

void add_input_flags(Command& command, OpenOptions& options);
void add_layout_flags(Command& command, WriteOptions& options);

inline constexpr const char* method_help =
    "mean, mode (the default for labels), min, max, median, stride; nearest, linear, cubic";
inline constexpr const char* shapes_help =
    "Of all levels, in place of factors: 90,600,600/60,400,400";

class StepFlags {
 public:
  void add_to(Command& command);
  /// May read the volume, for its quantiles.
  Volume apply(Volume volume, const RunOptions& run) const;
  /// A volume like the real one in all but its values, without reading any.
  Volume rehearse(const Volume& volume) const;
  /// --gamma alone normalises from the least value to the greatest.
  bool needs_quantiles() const {
    return normalize_.quantiles || (!normalize_.limits && normalize_.gamma != 1);
  }
  /// For a command that crops by itself.
  std::map<char, Slice> take_crop() { return std::exchange(crop_, {}); }
  void treat_as_labels() { labels_ = true; }
  /// For the many images of a plate, each of which has its own.
  void leave_limits_untold() { tells_limits_ = false; }

 private:
  /// The normalisation, with the values at its quantiles in place of those.
  NormalizeOptions with_limits(const Volume& volume, const RunOptions& run) const;

  std::map<char, Slice> crop_;
  NormalizeOptions normalize_;
  std::vector<std::int64_t> bin_;
  std::optional<ResampleOptions> resample_;
  bool labels_ = false;
  bool tells_limits_ = true;
  std::optional<DType> dtype_;
};

/// Plans `convert` without reading a voxel, and throws what it would refuse. Only a dry run gets
/// notes.
Report rehearse(const Volume& input, StepFlags steps, const std::string& output,
                WriteOptions layout, RunOptions run);

/// Writes `input` after the steps.
Report convert(const Volume& input, StepFlags steps, const std::string& output,
               const WriteOptions& layout, const RunOptions& run);

}  // namespace voxmill::cli
