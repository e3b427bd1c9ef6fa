#pragma once

#include "command.h"
#include "voxmill/voxmill.h"

// The groups of flags that several commands have. Each writes to an object that outlives parsing.

namespace voxmill::cli {

inline constexpr const char* input_help =
    "Zarr, OME-Zarr, TIFF, a folder or quoted pattern of TIFF files, or MRC";

void add_input_flags(Command& command, OpenOptions& options);
void add_layout_flags(Command& command, WriteOptions& options);

/// Empty for "auto".
std::vector<std::int64_t> parse_factors(const std::string& text);
inline constexpr const char* method_help =
    "mean, mode (the default for labels), min, max, median or stride";

class StepFlags {
 public:
  void add_to(Command& command);
  Volume apply(Volume volume) const;

 private:
  std::map<char, Slice> crop_;
  std::optional<DType> dtype_;
};

/// The flags of every long command, and what they make it print.
class RunFlags {
 public:
  void add_to(Command& command, bool& dry_run);

  /// Calls `work` with progress and Ctrl-C wired up. Prints the plan for a dry run, and otherwise a
  /// closing line about `output`.
  void run(const std::string& output, bool dry_run,
           const std::function<Report(const RunOptions&)>& work) const;

 private:
  RunOptions options_{.whole_process = true};
  bool profile_ = false;
  bool quiet_ = false;
};

}  // namespace voxmill::cli
