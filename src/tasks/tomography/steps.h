#pragma once

#include "tasks/tomography/kernels/flat_field.h"
#include "tasks/tomography/kernels/shifts.h"
#include "tasks/tomography/references.h"

namespace voxmill::tomography {

/// Which references are mixed for one frame.
struct FrameMix {
  std::array<std::size_t, 2> darks{};
  std::array<std::size_t, 2> flats{};

  bool operator==(const FrameMix&) const = default;
};

/// How far the flat has moved under each tile of each frame.
struct Shifts {
  ShiftField::Spacing rows;
  ShiftField::Spacing columns;
  Index first_frame = 0;
  std::vector<std::array<float, 2>> values;

  /// Makes tiles of about `side` pixels, which stay clear of the edges by the reach of the search.
  static Shifts lay_out(const Shape& frame, Index side);
  Index per_frame() const { return rows.count * columns.count; }
};

/// All that a step needs to divide frames by their references.
struct Division {
  std::shared_ptr<const References> references;
  std::vector<FrameMix> frames;
  std::vector<FrameWeights> weights;  ///< They include the currents and exposures.
  std::optional<Shifts> shifts;
  std::optional<double> nan_value;
  bool reports = true;  ///< Whether the report counts its pixels and bad quotients.

  /// The correction of `box`, whose frames all have the same mix. The flats are not moved.
  FrameCorrection for_box(const Box& box, const Device& device) const;
};

StepPtr make_division(const Info& input, Division division);
StepPtr make_hot_pixel_removal(const Info& input, double threshold);

}  // namespace voxmill::tomography
