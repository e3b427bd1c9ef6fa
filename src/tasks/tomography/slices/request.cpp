#include "tasks/tomography/slices/request.h"

#include <cmath>
#include <cstring>

#include "engine/planner.h"
#include "engine/window.h"
#include "ops/astype/cast.h"
#include "output/arrays.h"
#include "tasks/tomography/centre/centre.h"
#include "tasks/tomography/slices/back_projector.h"
#include "volume/state.h"

namespace voxmill::tomography {
namespace {

SliceGeometry requested_geometry(const Volume& sinograms, const SliceRequest& request) {
  check_sinograms(sinograms, request);
  const Index columns = chain_of(sinograms).info().shape[axis_x];
  check_slice_centre(request.centre, columns);
  return {columns, request.angles, request.centre, slice_filter_named(request.filter),
          request.half_acquisition.value_or(
              is_half_acquisition(request.angles, columns, request.centre))};
}

/// Converts the sinograms a few rows at a time, as they are needed.
void back_project_converted(const SliceGeometry& geometry, const Chain& sinograms,
                            const View& slices, Context& context) {
  const Chain floats = sinograms.then(make_cast(sinograms.info(), DType::float32));
  const Box all = Box::of(floats.info().shape);
  const Index row_bytes = all.with(axis_z, {0, 1}).size() * item_size(DType::float32);
  const Index for_reading = window_budget(floats, context);
  const Index fixed = context.baseline() + for_reading;
  const Index least = fixed + row_bytes + back_projection_bytes(geometry, 1, 1);
  if (least > context.memory()) refuse_budget(context, least, "a slice of this size");

  const Index left = context.memory() - fixed;
  Index rows = std::min(slices_together, all.extent(axis_z));
  while (rows > 1 &&
         rows * row_bytes + back_projection_bytes(geometry, context.threads(), rows) > left)
    --rows;
  BackProjector projector(geometry, context.threads(), left - rows * row_bytes, rows);
  const Buffer slab(rows * row_bytes);
  Context reading = quiet_context(context, for_reading);
  const Index slice_bytes = slices.byte_count() / all.extent(axis_z);
  for (Index z = 0; z < all.end[axis_z]; z += rows) {
    const Range now{z, std::min(z + rows, all.end[axis_z])};
    const View part = View::dense(slab.bytes().data(), DType::float32, all.with(axis_z, now));
    read_window(floats, part, reading, {});
    projector.run(part, slices.sub(slices.box.with(axis_z, now)), [&](Index done) {
      context.progress("reconstructing", (z + done) * slice_bytes, slices.byte_count());
    });
  }
}

/// One pixel that is not finite spreads over its whole slice, so one voxel of each tells.
void warn_of_spoilt_slices(const View& slices, const Context& context) {
  std::vector<Index> spoilt;
  for (Index z = 0; z < slices.box.end[axis_z]; ++z) {
    float voxel = 0;
    std::memcpy(&voxel, slices.at({0, 0, z, 0, 0}), sizeof voxel);
    if (!std::isfinite(voxel)) spoilt.push_back(z);
  }
  if (spoilt.empty()) return;
  context.warn("sinograms_not_finite",
               "{} of the slices are not finite, from row {} on, because their sinograms hold NaN "
               "or infinity. Replace those pixels first.",
               spoilt.size(), spoilt[0]);
}

}  // namespace

void check_sinograms(const Volume& sinograms, const SliceRequest& request) {
  const Info& info = chain_of(sinograms).info();
  slice_filter_named(request.filter);
  if (dtype_kind(info.dtype) == 'c')
    fail(ErrorKind::mismatch, "sinograms must be real, but are {}.", dtype_name(info.dtype));
  if (info.shape[axis_x] == 0) fail(ErrorKind::mismatch, "the sinograms have no columns.");
  if (!request.angles.empty() && std::ssize(request.angles) != info.shape[axis_y]) {
    fail({ErrorKind::mismatch, "wrong_number_of_angles"},
         "there are {} angles for sinograms of shape ({}), whose axes are rows, angles and "
         "columns.{}",
         request.angles.size(), fmt::join(sinograms.shape(), ", "),
         std::ssize(request.angles) == info.shape[axis_z]
             ? " If these are projections, swap their first two axes."
             : "");
  }
  check_slice_angles(request.angles, request.half_acquisition.value_or(false));
}

std::int64_t requested_slice_size(const Volume& sinograms, const SliceRequest& request) {
  return slice_size(requested_geometry(sinograms, request));
}

void reconstruct_sinograms(const Volume& sinograms, const SliceRequest& request,
                           const ArrayView& out, const RunOptions& run) {
  const SliceGeometry geometry = requested_geometry(sinograms, request);
  const Chain& chain = chain_of(sinograms);
  const Index size = slice_size(geometry);
  const std::vector<Index> shape{chain.info().shape[axis_z], size, size};
  if (out.shape != shape || out.dtype != DType::float32 || out.swapped ||
      out.memory != ArrayMemory::host) {
    fail(ErrorKind::mismatch, "out must be float32 of shape ({}) in the host's memory.",
         fmt::join(shape, ", "));
  }
  const View slices = view_of(out, {axis_z, axis_y, axis_x}).view;
  if (slices.box.empty()) return;
  Context context(run);
  for (Remark& remark : check_slice_angles(geometry.angles, geometry.half_acquisition))
    context.tell(std::move(remark));
  const std::optional<View>& memory = chain.source().layout().memory;
  if (chain.steps().empty() && memory && memory->home == nullptr &&
      memory->dtype == DType::float32) {
    back_project(geometry, *memory, slices, context);
  } else {
    back_project_converted(geometry, chain, slices, context);
  }
  warn_of_spoilt_slices(slices, context);
  context.release_notes();
}

}  // namespace voxmill::tomography
