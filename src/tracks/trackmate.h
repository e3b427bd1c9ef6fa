#pragma once

#include "base/box.h"

// TrackMate's XML. What is neither a spot nor an edge is kept in the metadata, under
// `extra.trackmate`, and is written back.

namespace voxmill::tracks {

inline constexpr std::array<std::pair<int, const char*>, 4> trackmate_axes{
    {{axis_t, "POSITION_T"},
     {axis_x, "POSITION_X"},
     {axis_y, "POSITION_Y"},
     {axis_z, "POSITION_Z"}}};
inline constexpr const char* trackmate_outline = "ROI_coords";

}  // namespace voxmill::tracks
