#pragma once

#include "base/box.h"

// TrackMate's XML. What is neither a spot nor an edge is kept in the metadata, under
// `extra.trackmate`, and is written back.

namespace voxmill::tracks {

struct TrackMateAxis {
  int axis;
  const char* feature;  ///< The feature of the spots that holds the coordinate.
  const char* count;    ///< The attribute of ImageData that holds the axis' length.
  const char* step;     ///< The attribute of ImageData that holds the axis' scale.
};

inline constexpr std::array<TrackMateAxis, 4> trackmate_axes{
    {{axis_t, "POSITION_T", "nframes", "timeinterval"},
     {axis_x, "POSITION_X", "width", "pixelwidth"},
     {axis_y, "POSITION_Y", "height", "pixelheight"},
     {axis_z, "POSITION_Z", "nslices", "voxeldepth"}}};
inline constexpr const char* trackmate_outline = "ROI_coords";
/// The spatial unit of a graph that does not say whether it counts pixels or lengths.
inline constexpr const char* trackmate_no_unit = "unknown";

}  // namespace voxmill::tracks
