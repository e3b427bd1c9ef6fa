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
  /// Returns a copy on the device. The pixels must not change after that.
  View on(const Device& device) const { return mirror_.on(device, view()); }
  std::span<float> pixels() const {
    return {reinterpret_cast<float*>(buffer_.bytes().data() + lead),
            static_cast<std::size_t>(product(shape_))};
  }

  static Box flatten(const Box& box) {
    return Box::of(ones).with(axis_y, box.range(axis_y)).with(axis_x, box.range(axis_x));
  }

 private:
  /// The pixels begin this many bytes into their page. A load waits for an earlier store to the
  /// same place in another page, and NumPy's arrays begin just after a page does. Without the
  /// offset, each pixel would wait for the quotient before it.
  static constexpr Index lead = 512;

  Buffer buffer_;
  Shape shape_;
  Mirror mirror_;
};

/// The flats and darks, with each run reduced to one frame, in the order of their positions.
struct References {
  struct Entry {
    Moment moment;
    Plane plane;
  };
  Shape frame = ones;
  std::vector<Entry> darks;  ///< There is at least one, of zeros if the scan has none.
  std::vector<Entry> flats;  ///< The dark at their position is subtracted already.
  bool are_read = false;
  std::vector<Remark> notes;  ///< The warnings that reading their pixels gave.

  Index byte_count() const {
    return std::ssize(darks) * product(frame) * 4 + std::ssize(flats) * product(frame) * 4;
  }
};

/// The moments of runs, or of the entries of References.
template <class T>
std::vector<Moment> moments_of(const std::vector<T>& all) {
  std::vector<Moment> moments;
  for (const T& one : all) moments.push_back(one.moment);
  return moments;
}

/// The shape of one frame of a stack. Throws, naming the stack `name`, unless it has frames along z
/// alone.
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
