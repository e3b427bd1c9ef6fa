#pragma once

#include "tasks/tomography/samples.h"

// Arithmetic on the samples of frames, for the checks of flats and darks.

namespace voxmill::tomography {

/// A value for each pixel of a grid, or for each block of them. NaN stands for a missing one.
using Profile = std::vector<double>;

/// Returns the samples of a frame, with NaN for the huge values that mark a detector's gaps.
Profile profile_of(std::span<const float> frame);

/// The median of each pixel over the frames that are not `left_out`. Of two values in the middle it
/// takes the greater if `upper`, and else the lesser.
Profile median_profile(const Samples& run, const std::vector<Index>& left_out, bool upper);

/// Returns a + weight * b.
Profile add_scaled(Profile a, const Profile& b, double weight);
Profile difference(const Profile& a, const Profile& b);

/// These leave out NaN, and give NaN if nothing else is there.
double mean_of(const Profile& profile);
double deviation_of(const Profile& profile);
double quantile_of(Profile profile, double share);

/// Returns a / b for each block that has a good share of the beam in either.
Profile lit_ratios(const Profile& a, const Profile& b, const SampleGrid& grid);

}  // namespace voxmill::tomography
