#pragma once

#include "tasks/tomography/parts/runs.h"
#include "tasks/tomography/samples.h"

// Whether flats and darks are what they are said to be. Every limit lies well beyond what a beam
// that drifts and decays does to a sound scan.

namespace voxmill::tomography {

/// A run, and its samples.
struct SampledRun {
  const Run* run = nullptr;
  Samples samples;
};

struct Evidence {
  SampleGrid grid;
  std::vector<SampledRun> flats;  ///< In the order of their positions, like the darks.
  std::vector<SampledRun> darks;
  std::vector<SampledRun> projections;  ///< A few single ones, or none.
};

struct Verdict {
  /// For each run, the places in it of the frames that are far from the rest.
  std::vector<std::vector<Index>> outlying_flats;
  std::vector<std::vector<Index>> outlying_darks;
  /// The flats whose samples show no beam. One that is narrow may pass between the samples.
  std::vector<std::size_t> unlit;
  std::string refusal;  ///< A whole message, or empty.
  std::vector<Remark> warnings;

  bool finds_fault() const;
};

Verdict judge(const Evidence& evidence, bool linear);

/// "the flats in frames 3-6", with the name of their input unless that is the scan. `kind` is
/// "flats" or "darks". With `places`, only those frames of the run.
std::string name_run(const Run& run, std::string_view kind, const std::vector<Index>& places = {});

/// How to go on without a run that is refused.
std::string way_out(const Run& run, std::string_view kind);

}  // namespace voxmill::tomography
