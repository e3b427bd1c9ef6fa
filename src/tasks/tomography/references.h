#pragma once

#include "device/mirror.h"
#include "engine/context.h"
#include "tasks/tomography/parts/runs.h"
#include "tasks/tomography/settings.h"

namespace voxmill::tomography {

/// A float32 frame in memory.
class Plane {
 public:
  explicit Plane(const Shape& shape)
      : buffer_(lead + Scratch::footprint(product(shape) * 4)), shape_(shape) {}

  View view() const {
    return View::dense(buffer_.bytes().data() + lead, DType::float32, Box::of(shape_));
  }
  /// Once a device has it, it must not change.
  View on(const Device& device) const { return mirror_.on(device, view()); }
  std::span<float> pixels() const {
    return {reinterpret_cast<float*>(buffer_.bytes().data() + lead),
            static_cast<std::size_t>(product(shape_))};
  }

  static Box flatten(const Box& box) {
    return Box::of(ones).with(axis_y, box.range(axis_y)).with(axis_x, box.range(axis_x));
  }

 private:
  /// A load waits for an earlier store to the same place in another page. NumPy's arrays begin just
  /// after a page does, so from a plane that began with one, each pixel would wait for the quotient
  /// before.
  static constexpr Index lead = 512;

  Buffer buffer_;
  Shape shape_;
  Mirror mirror_;
};

/// Each run made one frame, in the order of their positions.
struct References {
  struct Entry {
    Moment moment;
    Plane plane;
  };
  Shape frame = ones;
  std::vector<Entry> darks;  ///< At least one, of zeros if need be.
  std::vector<Entry> flats;  ///< Less the dark at their position.
  bool are_read = false;
  std::vector<Remark> notes;  ///< Doubts that only their pixels raise.

  Index byte_count() const {
    return std::ssize(darks) * product(frame) * 4 + std::ssize(flats) * product(frame) * 4;
  }
};

/// Of runs, or of the entries of References.
template <class T>
std::vector<Moment> moments_of(const std::vector<T>& all) {
  std::vector<Moment> moments;
  for (const T& one : all) moments.push_back(one.moment);
  return moments;
}

/// Of one frame of a stack. Throws, naming it `name`, unless it has frames along z alone.
Shape frame_shape(const Info& stack, std::string_view name);

/// Throws unless there are flats, all frames have the shape `frame`, and no two runs of a kind
/// share a position, but for darks that serve different frames.
void check_runs(const std::vector<Run>& flats, const std::vector<Run>& darks, const Shape& frame);

/// Reduces each run, and then bins it by `factors`. Without a context nothing is read.
///
/// Unless the settings trust the scan, frames that are far from the rest of their run are left out,
/// and runs that cannot be flats or darks throw. `projections`, single frames, help to tell.
References make_references(std::vector<Run> flats, std::vector<Run> darks,
                           const std::vector<Run>& projections, const Shape& factors,
                           const Settings& settings, Context* context);

}  // namespace voxmill::tomography
