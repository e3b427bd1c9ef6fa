#include "tasks/tomography/reconstruction/logarithm.h"

#include "engine/window.h"
#include "formats/address.h"
#include "formats/nexus/nxtomo_write.h"
#include "formats/ome_zarr/image.h"
#include "recipe/history.h"
#include "tasks/tomography/profiles.h"
#include "tasks/tomography/references.h"

namespace voxmill::tomography {
namespace {

/// The finite pixels of some rows of a projection.
struct ProjectionSample {
  Profile all;
  Profile left;
  Profile middle;
  Profile right;
};

ProjectionSample sample_middle_projection(const Chain& frames, std::string_view name,
                                          const RunOptions& run) {
  const Shape& shape = frames.info().shape;
  const Index z = shape[axis_z] / 2;
  const Chain rows = frames.then(make_slice(frames.info(), Box::of(shape).with(axis_z, {z, z + 1}),
                                            {1, 1, 1, ceil_div(shape[axis_y], 16), 1}));
  const Plane plane(rows.info().shape);
  Context context(run);
  read_window(rows, plane.view(), context, name);
  const Index width = shape[axis_x];
  const Index rim = ceil_div(width, 50);
  ProjectionSample sample;
  for (Index i = 0; i < std::ssize(plane.pixels()); ++i) {
    const float value = plane.pixels()[i];
    if (!std::isfinite(value)) continue;
    const Index x = i % width;
    sample.all.push_back(value);
    if (x < rim) sample.left.push_back(value);
    if (x >= width - rim) sample.right.push_back(value);
    if (x >= width / 4 && x < width - width / 4) sample.middle.push_back(value);
  }
  return sample;
}

/// Air is 1 in a transmission and brighter than the sample. In a line integral it is 0 and darker.
bool looks_like_line_integrals(const ProjectionSample& sample) {
  const double zero = quantile_of(sample.all, 0.99) / 1000;
  const Index zeros = std::ranges::count_if(sample.all, [&](double v) { return v <= zero; });
  const Index near_one =
      std::ranges::count_if(sample.all, [](double v) { return v > 0.95 && v < 1.05; });
  if (50 * zeros > std::ssize(sample.all) && 2 * zeros > near_one) return true;
  const double rim = std::max(quantile_of(sample.left, 0.5), quantile_of(sample.right, 0.5));
  return rim < mean_of(sample.middle) / 2;
}

}  // namespace

bool records_logarithm(const std::filesystem::path& path) {
  if (const Path file = Address::parse(path).file; is_our_nxtomo(file))
    return is_nxtomo_of_line_integrals(file);
  try {
    const ImageGroup image = open_image_group(path);
    return mentions_logarithm(ome_attributes(image.node)["multiscales"]);
  } catch (const Error& error) {
    if (!is_fault_of_input(error)) throw;
    return false;  // No other format has such a record.
  }
}

void require_transmissions(const Chain& projections, std::string_view name, const RunOptions& run) {
  const ProjectionSample sample = sample_middle_projection(projections, name, run);
  // No line integral exceeds -ln(1e-6), so greater values are counts.
  if (quantile_of(sample.all, 0.99) < 14 && looks_like_line_integrals(sample)) {
    fail({ErrorKind::mismatch, "not_transmissions"},
         "{}: the projections are dark where air should be, as if their logarithm had been taken. "
         "If it has, pass `logarithm=off`. If they are transmissions, pass `logarithm=on`.",
         name);
  }
}

}  // namespace voxmill::tomography
