#pragma once

#include "tasks/match/search/maps.h"

// The score mcc leaves out voxels that the target mask hides or that are not finite. Where it
// compares fewer voxels, noise scores higher, and the cut-off of picking has to rise with it.

namespace voxmill::matching {

/// Writes 1 where a voxel is compared, and 0 elsewhere. `tomogram` need only be given if some of
/// its voxels are not finite. Begins the sink, and finishes it.
void map_compared(const std::optional<VolumeReader>& mask,
                  const std::optional<VolumeReader>& tomogram, const Shape& shape, Sink& sink,
                  Context& context);

/// Returns the variance of the scores of noise at a voxel, relative to that at a voxel with no gap
/// within the template mask's `radius`. `reading` is a quiet context.
double gap_variance_at(const VolumeReader& compared, const Shape& at, double radius,
                       Context& reading);

/// Returns the mean of `gap_variance_at` over a sample of the `scored` voxels that have a score.
double mean_gap_variance(const VolumeReader& compared, const VolumeReader& scores, Index scored,
                         double radius, Context& context);

}  // namespace voxmill::matching
