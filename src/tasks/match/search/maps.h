#pragma once

#include "base/file.h"
#include "tasks/match/volume_reader.h"
#include "volume/sink.h"

namespace voxmill::matching {

/// A tomogram's geometry, for float32.
Info map_info(const Info& tomogram);

/// A map of float32 that is written, and then read.
class OutputMap {
 public:
  /// An MRC file in `folder`; or if that is empty, memory beside the budget.
  OutputMap(const Info& tomogram, const Path& folder, std::string_view stem);

  Sink& sink() const { return *sink_; }
  /// Once the sink has finished.
  VolumeReader input() const;

 private:
  Info info_;
  Path file_;
  SinkPtr sink_;
  SourcePtr memory_;
};

/// The best scores, and the indices of their rotations.
struct MapSinks {
  Sink& scores;
  Sink& indices;
};

/// Takes voxels, and keeps none.
Sink& no_sink();

/// `values` are those of `box`, in C order.
void write_floats(Sink& sink, std::span<float> values, const Box& box, int thread = 0);

/// Of a OutputMap, on this thread.
std::vector<float> read_floats(const VolumeReader& map, const Box& box);

/// Calls `action` with boxes of whole rows that make up `shape`, of about a mebibyte of floats.
void for_each_band(const Shape& shape, const std::function<void(const Box&)>& action);

}  // namespace voxmill::matching
