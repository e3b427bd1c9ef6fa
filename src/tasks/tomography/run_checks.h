#pragma once

#include "tasks/tomography/parts/runs.h"
#include "tasks/tomography/samples.h"

// These checks tell whether flats and darks are what they are said to be. Every limit lies well
// beyond what a beam that drifts and decays does to a sound scan.

namespace voxmill::tomography {

/// A run, and its samples.
struct SampledRun {
  const Run* run = nullptr;
  Samples samples;
};

struct SampledScan {
  SampleGrid grid;
  std::vector<SampledRun> flats;  ///< They are in the order of their positions, as the darks are.
  std::vector<SampledRun> darks;
  std::vector<SampledRun> projections;  ///< A few single projections, or none.
};

struct RunFaults {
  /// For each run, the places in it of the frames that are far from the rest.
  std::vector<std::vector<Index>> outlying_flats;
  std::vector<std::vector<Index>> outlying_darks;
  /// The flats whose samples show no beam. One that is narrow may pass between the samples.
  std::vector<std::size_t> unlit;
  std::optional<Remark> refusal;  ///< Why the scan cannot be corrected, if it cannot.
  std::vector<Remark> warnings;

  /// Whether anything is wrong.
  bool any() const;
};

RunFaults find_faults(const SampledScan& scan, bool linear);

/// Names a run, as "the flats in frames 3-6", with the name of its input unless that is the scan.
/// `kind` is "flats" or "darks". With `places`, it names only those frames of the run.
std::string name_run(const Run& run, std::string_view kind, const std::vector<Index>& places = {});

/// Says that a run is refused, and how to go on without it. `cause` follows the name of the run.
Remark refusal_of(const Run& run, std::string_view kind, std::string_view cause);

}  // namespace voxmill::tomography
