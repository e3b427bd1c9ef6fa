#include "tasks/match/search/cleaning.h"

#include "engine/parallel.h"

namespace voxmill::matching {
namespace {

/// This many voxels around a bead are removed with it, for its flanks and fringes.
constexpr Index bead_margin = 2;

double* row_of(const View& view, const Shape& at) {
  return reinterpret_cast<double*>(view.at(at));
}

}  // namespace

Cleaning::Cleaning(Settings settings, const Shape& tomogram, Index budget)
    : settings_(std::move(settings)), shape_(tomogram) {
  while (side_ > 32 && bytes() > budget / 8) side_ -= 16;
  if (!settings_.gain) return;
  kernel_ = Patch(around(Box::of(ones), settings_.radius).shape());
  Fourier<double> work(kernel_.shape);
  work.for_each_frequency([&](const Frequency& k, std::complex<double>& value) {
    value = settings_.gain(std::hypot(k[0], k[1], k[2]));
  });
  work.synthesise();
  work.store(kernel_.view());
}

Index Cleaning::reach() const {
  return settings_.radius + (std::isfinite(settings_.limit) ? bead_margin : 0);
}

Index Cleaning::bytes() const {
  const Shape size = smooth_shape(around(cube_within(side_, shape_), reach()).shape());
  // A block holds its voxels and their marks. A filter adds its kernel's spectrum, and two arrays
  // while that is made.
  return product(size) * (settings_.gain ? 30 : 9) +
         8 * around(Box::of(ones), settings_.radius).size();
}

void Cleaning::read(const VolumeReader& stored, const View& out, Context& context) const {
  Context reading = quiet_context(context, context.memory() - bytes());
  Grid blocks{out.box.shape(), out.box.begin};
  for (Index& length : blocks.cell) length = ceil_div(length, ceil_div(length, side_));
  const Shape size = smooth_shape(around(Box::of(blocks.cell), settings_.radius).shape());
  const Buffer memory(8 * around(Box::of(blocks.cell), reach()).size());
  for_each_position(blocks.cells(out.box), [&](const Shape& index) {
    const Box block = intersect(blocks.box(index), out.box);
    const View voxels = View::dense(memory.bytes().data(), DType::float64, around(block, reach()));
    stored.read_mirrored(voxels, reading);
    if (std::isfinite(settings_.limit)) remove_beads(voxels);
    if (settings_.gain) convolve(voxels, block, size, context.threads());
    cpu_device().convert(voxels.sub(block), out.sub(block));
  });
}

void Cleaning::remove_beads(const View& voxels) const {
  const std::span values(reinterpret_cast<double*>(voxels.data), voxels.box.size());
  std::vector<bool> beads(values.size());
  const Box near = around(Box::of(ones), bead_margin);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!(std::abs(values[i] - settings_.centre) > settings_.limit) || std::isinf(values[i]))
      continue;
    const Shape centre = voxels.box.position(static_cast<Index>(i));
    for_each_position(near, [&](Shape at) {
      Index squared = 0;
      bool inside = true;
      for (const int axis : spatial_axes) {
        squared += at[axis] * at[axis];
        at[axis] += centre[axis];
        inside = inside && at[axis] >= voxels.box.begin[axis] && at[axis] < voxels.box.end[axis];
      }
      if (inside && squared <= bead_margin * bead_margin) beads[voxels.box.offset(at)] = true;
    });
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (beads[i] && std::isfinite(values[i])) values[i] = settings_.centre;
  }
}

std::shared_ptr<const Convolution<double>> Cleaning::convolution_for(const Shape& shape) const {
  const std::scoped_lock lock(mutex_);
  if (last_ && last_->shape() == shape) return last_;
  last_.reset();
  Patch wide(shape);
  const double* value = kernel_.values.data();
  for_each_position(Box::of(kernel_.shape), [&](Shape at) {
    for (const int axis : spatial_axes) {
      if (at[axis] > settings_.radius) at[axis] += shape[axis] - kernel_.shape[axis];
    }
    *row_of(wide.view(), at) = *value++;
  });
  last_ = std::make_shared<Convolution<double>>(wide.view());
  return last_;
}

void Cleaning::convolve(const View& voxels, const Box& block, const Shape& size,
                        int threads) const {
  const auto convolution = convolution_for(size);
  const Box wider = around(block, settings_.radius);
  const double centre = settings_.centre;
  Fourier<double> work(size);
  const auto row_at = [&](const Shape& at) {
    return work.row(at[axis_z] - wider.begin[axis_z], at[axis_y] - wider.begin[axis_y]) +
           (at[axis_x] - wider.begin[axis_x]);
  };
  for_each_row(wider, [&](const Shape& at) {
    const double* const in = row_of(voxels, at);
    std::transform(in, in + wider.extent(axis_x), row_at(at),
                   [centre](double value) { return std::isfinite(value) ? value - centre : 0; });
  });
  convolution->apply(work, [threads](Index count, const std::function<void(Index)>& piece) {
    for_each_in_parallel(count, threads, [&](Index i, int /*thread*/) { piece(i); });
  });

  // Padding stays constant: the faint, smooth tails that would reach into it match any blob well.
  std::vector<Index> neighbours;
  for_each_position(around(Box::of(ones), 1), [&](const Shape& at) {
    neighbours.push_back(
        (at[axis_z] * voxels.strides[axis_z] + at[axis_y] * voxels.strides[axis_y]) / 8 +
        at[axis_x]);
  });
  const double flat_gain = settings_.gain(0);
  for_each_row(block, [&](const Shape& at) {
    const double* in = row_of(voxels, at);
    for (double& value : std::span(row_at(at), block.extent(axis_x))) {
      const auto is_same = [in](Index step) { return in[step] == *in; };
      if (!std::isfinite(*in)) {
        value = settings_.keeps_holes ? *in : centre * flat_gain;
      } else {
        value =
            std::ranges::all_of(neighbours, is_same) ? *in * flat_gain : value + centre * flat_gain;
      }
      ++in;
    }
  });
  for_each_row(block, [&](const Shape& at) {
    std::copy_n(row_at(at), block.extent(axis_x), row_of(voxels, at));
  });
}

}  // namespace voxmill::matching
