#pragma once

#include "base/file.h"
#include "tasks/match/volume_reader.h"
#include "volume/sink.h"

namespace voxmill::matching {

/// Describes a float32 map with the geometry of the tomogram.
Info map_info(const Info& tomogram);

/// A map of float32 that is written, and then read.
class OutputMap {
 public:
  /// The map is an MRC file in `folder`. If that is empty, it is in memory that the budget does not
  /// count.
  OutputMap(const Info& tomogram, const Path& folder, std::string_view stem);

  Sink& sink() const { return *sink_; }
  /// Opens the map for reading. The sink must have finished.
  VolumeReader input() const;

 private:
  Info info_;
  Path file_;
  SinkPtr sink_;
  SourcePtr memory_;
};

/// The sinks for the best scores, and for the indices of their rotations.
struct MapSinks {
  Sink& scores;
  Sink& indices;
};

/// Returns a sink that discards its voxels.
Sink& no_sink();

/// Writes `values`, which are those of `box` in C order.
void write_floats(Sink& sink, std::span<float> values, const Box& box, int thread = 0);

/// Reads a box of an OutputMap on the calling thread. Its floats are stored plainly, so this needs
/// no plan.
std::vector<float> read_floats(const VolumeReader& map, const Box& box);

/// Calls `action` with boxes of whole rows that make up `shape`, of about a mebibyte of floats.
void for_each_band(const Shape& shape, const std::function<void(const Box&)>& action);

}  // namespace voxmill::matching
