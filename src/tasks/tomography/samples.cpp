#include "tasks/tomography/samples.h"

#include "engine/window.h"
#include "ops/astype/cast.h"

namespace voxmill::tomography {

SampleGrid::SampleGrid(const Shape& frame, Index frames) : box(Box::of(frame)) {
  constexpr Index most_in_all = 512 * kibibyte;
  const Index most = std::clamp<Index>(most_in_all / frames, 64, 4096);
  const Index width =
      std::min(frame[axis_x], most / std::min(frame[axis_y], static_cast<Index>(std::sqrt(most))));
  const auto spread = [&](int axis, Index wanted) {
    // An odd step does not fall in with the patterns of a detector's readout.
    steps[axis] = ceil_div(frame[axis], wanted) / 2 * 2 + 1;
    const Index count = ceil_div(frame[axis], steps[axis]);
    const Index first = (frame[axis] - 1) % steps[axis] / 2;
    box = box.with(axis, {first, first + (count - 1) * steps[axis] + 1});
    return count;
  };
  columns = spread(axis_x, width);
  rows = spread(axis_y, most / width);
}

Samples Samples::read(const Chain& frames, const SampleGrid& grid, Context& context,
                      std::string_view name) {
  const Index count = frames.info().shape[axis_z];
  Samples samples(grid, count);
  Chain chain =
      frames.then(make_slice(frames.info(), grid.box.with(axis_z, {0, count}), grid.steps));
  chain = chain.then(make_cast(chain.info(), DType::float32));
  read_window(chain, samples.view(), context, name, "checking");
  return samples;
}

void Samples::take(const View& part) {
  Box picked = part.box;
  Box from = part.box;
  for (const int axis : {axis_y, axis_x}) {
    const Index first = grid_.box.begin[axis];
    const Index step = grid_.steps[axis];
    const auto next = [&](Index at) { return ceil_div(std::max<Index>(at - first, 0), step); };
    picked = picked.with(axis, {next(part.box.begin[axis]), next(part.box.end[axis])});
    from.begin[axis] = first + picked.begin[axis] * step;
  }
  if (!picked.empty()) copy(part.sub(from).every(grid_.steps, picked), view().sub(picked));
}

View Samples::view() {
  return View::dense(reinterpret_cast<std::byte*>(values_.data()), DType::float32,
                     Box::of({1, 1, count(), grid_.rows, grid_.columns}));
}

}  // namespace voxmill::tomography
