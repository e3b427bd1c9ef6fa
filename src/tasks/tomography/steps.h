#pragma once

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

  /// Tiles of about `side` that stay clear of the edges by the reach of the search.
  static Shifts lay_out(const Shape& frame, Index side);
  Index per_frame() const { return rows.count * columns.count; }
};

struct Division {
  std::shared_ptr<const References> references;
  std::vector<FrameMix> frames;
  std::vector<FrameWeights> weights;  ///< With currents and exposures in them.
  std::optional<Shifts> shifts;
  std::optional<double> nan_value;
  bool reports = true;  ///< Whether its odd results count in the summary.

  /// For `box`, whose frames have the same mix. The flats are not moved.
  FrameCorrection for_box(const Box& box, const Device& device) const;
};

StepPtr make_division(const Info& input, Division division);
StepPtr make_hot_pixel_removal(const Info& input, double threshold);
StepPtr make_minus_log(const Info& input);

}  // namespace voxmill::tomography
