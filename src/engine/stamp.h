#pragma once

#include <functional>

#include "volume/source.h"

namespace voxmill {

/// Returns a digest that changes when the files that hold a box of the source do. It reads no
/// voxel. It is empty unless the source has ChunkFiles, as any other source is stamped as a whole.
///
/// `reading`, if given, is called once and is to read the box. The stamp is then no newer than what
/// that has read, and over a network it costs no requests of its own.
std::string stamp_box(const Source& source, const Box& box, int threads,
                      const std::function<void()>& reading = {});

}  // namespace voxmill
