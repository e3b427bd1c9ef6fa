#pragma once

#include "tasks/tomography/parameters.h"
#include "tasks/tomography/slices/request.h"

namespace voxmill::tomography {

/// Finds the centre of sinograms along rows, angles and columns. Only the request's angles count.
Centre find_requested_centre(const Volume& sinograms, const SliceRequest& request,
                             const RunOptions& run);

/// A picture of nine slices of one row, each with another centre.
struct TrialsRequest {
  std::filesystem::path picture;    ///< Without one, no slices are made.
  std::optional<double> around;     ///< The middle slice's centre. By default it is the one found.
  double step = 1;                  ///< The pixels from one centre to the next.
  std::optional<std::int64_t> row;  ///< By default it is the middle one.
  bool overwrite = false;
};

struct CentreRequest {
  ScanRequest scan;
  std::string logarithm;  ///< It means the same as in ReconstructOptions.
  TrialsRequest trials;
};

/// Finds the centre that a reconstruction with these options would find, and draws the trials.
Centre find_centre_of_scan(const std::filesystem::path& path, const CentreRequest& request,
                           const RunOptions& run);

}  // namespace voxmill::tomography
