#pragma once

#include "statistics/bins.h"
#include "statistics/value_counts.h"

// The passes that all statistics are made of. Their results are whole numbers that add up, so a
// surveyor with a `spread` gets the same from other processes.

namespace voxmill {

Chain channel_of(const Chain& volume, Index channel);

Extremes survey_extremes(const Surveyor& surveyor);

/// Counts each value of 8- or 16-bit voxels.
ValueCounts survey_values(const Surveyor& surveyor);

inline constexpr Index top_count = Index{1} << top_bits;

/// What one pass learns of 32- or 64-bit voxels, by the top bits of their sort keys.
struct KeySummary {
  std::vector<KeySums> sums = std::vector<KeySums>(top_count);
  Extremes extremes;
};
KeySummary survey_keys(const Surveyor& surveyor);
/// `size` counters; see count_keys.
std::vector<Index> survey_ranges(const Surveyor& surveyor, const std::vector<KeyRange>& ranges,
                                 Index size);

/// Returns the counters of the `Bins` that these arguments make.
std::vector<Index> survey_bins(const Surveyor& surveyor, const HistogramOptions& options,
                               double least, double greatest);

/// What a `spread` returns for one part of the volume.
std::string answer_survey(const Surveyor& surveyor, std::string_view question, const Part& part);

}  // namespace voxmill
