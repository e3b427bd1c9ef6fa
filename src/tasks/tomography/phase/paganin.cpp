#include "tasks/tomography/phase/paganin.h"

#include <cmath>
#include <numbers>

#include "base/error.h"
#include "base/fourier.h"
#include "engine/computed/source.h"
#include "engine/parallel.h"
#include "engine/tiling.h"
#include "engine/window.h"
#include "volume/units.h"

namespace voxmill::tomography {
namespace {

/// How Paganin's filter treats one axis of a frame.
struct PaganinAxis {
  /// `strength` multiplies the square of a frequency in cycles per pixel.
  PaganinAxis(Index pixels, double strength) : size(pixels) {
    // The filter's kernel falls by a factor of e over this many pixels. Beside that it has a weak
    // tail, from the highest frequencies.
    const double decay = std::sqrt(strength) / (2 * std::numbers::pi);
    const double margins = std::min(2 * (12 * decay + 40), static_cast<double>(size));
    length = smooth_length(size + static_cast<Index>(margins));
    lead = (length - size) / 2;
    for (Index i = 0; i < length; ++i) {
      const double frequency =
          static_cast<double>(std::min(i, length - i)) / static_cast<double>(length);
      terms.push_back(static_cast<float>(std::min(strength * frequency * frequency, 1e30)));
    }
  }

  Index size;
  Index length = 0;  ///< With the margins.
  Index lead = 0;    ///< The margin before the first pixel.
  std::vector<float> terms;
};

class PaganinFilter {
 public:
  PaganinFilter(Chain input, PaganinAxis y, PaganinAxis x)
      : input_(std::move(input)),
        y_(std::move(y)),
        x_(std::move(x)),
        reading_bytes_(window_budget(input_, Context({.threads = 1}))) {}

  Index least_memory() const { return reading_bytes_ + frame_bytes() + thread_bytes(); }

  void operator()(const View& out, Context& context) const {
    const Index spare = context.memory() - reading_bytes_;
    const auto threads = static_cast<int>(
        std::clamp<Index>(spare / (frame_bytes() + thread_bytes()), 1,
                          std::min<Index>(context.threads(), out.box.extent(axis_z))));
    const Box all = out.box.with(axis_y, {0, y_.size}).with(axis_x, {0, x_.size});
    // Whole frames are filtered where they belong. Otherwise they pass through a buffer.
    const bool in_place = all == out.box && out.suits_kernels();
    Index depth = all.extent(axis_z);
    if (!in_place) {
      const Index fitting = (spare - threads * thread_bytes()) / frame_bytes();
      const Index wanted = std::max<Index>(grain_in_output(input_)[axis_z], 2 * Index{threads});
      depth = std::clamp<Index>(std::min(fitting, wanted), 1, depth);
    }
    const Buffer buffer(in_place ? 0 : depth * frame_bytes());
    Context reading = quiet_context(
        context, context.memory() - threads * thread_bytes() - std::ssize(buffer.bytes()));
    std::vector<Fourier<float>> works;
    for (int i = 0; i < threads; ++i) works.emplace_back(Shape{1, 1, 1, y_.length, x_.length});
    std::vector<Tally> tallies(threads);

    for (Index z = all.begin[axis_z]; z < all.end[axis_z]; z += depth) {
      const Box box = all.with(axis_z, {z, std::min(z + depth, all.end[axis_z])});
      const View frames = in_place ? out : View::dense(buffer.bytes().data(), DType::float32, box);
      read_window(input_, frames, reading, {});
      for_each_in_parallel(
          box.extent(axis_z), threads,
          [&](Index i, int thread) {
            const Timer timer(tallies[thread], Activity::phase, frame_bytes());
            filter(frames.sub(box.with(axis_z, {z + i, z + i + 1})), works[thread]);
          },
          [&](Index done) {
            context.progress("retrieving the phase", (z - all.begin[axis_z] + done) * frame_bytes(),
                             all.size() * 4);
          });
      const Box wanted = intersect(box, out.box);
      if (!in_place) copy(frames.sub(wanted), out.sub(wanted));
    }
    context.tally().add(reading.tally());
    for (const Tally& tally : tallies) context.tally().add(tally);
  }

 private:
  Index frame_bytes() const { return y_.size * x_.size * 4; }
  /// The padded frame, and the lines that the transforms work on.
  Index thread_bytes() const {
    return y_.length * (x_.length + 2) * 4 + 256 * (y_.length + x_.length) + 128 * kibibyte;
  }

  /// A pixel that is not finite stays so, and counts as air for its neighbours.
  void filter(const View& frame, Fourier<float>& work) const {
    const auto row_of = [&](Index y) {
      return reinterpret_cast<float*>(frame.data + y * frame.strides[axis_y]);
    };
    for (Index y = 0; y < y_.length; ++y) {
      const float* const from = row_of(std::clamp<Index>(y - y_.lead, 0, y_.size - 1));
      float* const padded = work.row(0, y);
      float* const inner = padded + x_.lead;
      for (Index x = 0; x < x_.size; ++x) inner[x] = std::isfinite(from[x]) ? from[x] : 1;
      std::fill(padded, inner, inner[0]);
      std::fill(inner + x_.size, padded + x_.length, inner[x_.size - 1]);
    }
    work.analyse();
    const Index half = x_.length / 2 + 1;
    const float* const across = x_.terms.data();
    for (Index y = 0; y < y_.length; ++y) {
      std::complex<float>* const values = &work.spectrum()[y * half];
      const float base = 1 + y_.terms[y];
      for (Index x = 0; x < half; ++x) values[x] *= 1 / (base + across[x]);
    }
    work.synthesise();
    for (Index y = 0; y < y_.size; ++y) {
      const float* const inner = work.row(0, y_.lead + y) + x_.lead;
      float* const to = row_of(y);
      for (Index x = 0; x < x_.size; ++x) to[x] = std::isfinite(to[x]) ? inner[x] : to[x];
    }
  }

  Chain input_;
  PaganinAxis y_;
  PaganinAxis x_;
  Index reading_bytes_;
};

double pixel_in_meters(const Info& info, int axis) {
  const Axis& along = info.axes.at(axis);
  const std::optional<double> ratio = length_ratio(along.unit, "meter");
  if (!info.has_voxel_size || !ratio) {
    fail({ErrorKind::mismatch, "no_pixel_size"},
         "phase retrieval needs the size of a pixel with its unit, which is not known. Pass "
         "`voxel_size=` and `unit=`.");
  }
  return along.scale * *ratio;
}

}  // namespace

Chain retrieve_phase(const Chain& transmissions, const PhaseSettings& settings) {
  if (!settings.energy) {
    fail({ErrorKind::mismatch, "no_energy"},
         "phase retrieval needs the energy of the beam, which is not known. Pass it in keV as "
         "`energy=`.");
  }
  if (!settings.distance) {
    fail({ErrorKind::mismatch, "no_distance"},
         "phase retrieval needs the distance from the sample to the detector, which is not known, "
         "or has no unit. Pass it in millimeters as `distance=`.");
  }
  const Info& info = transmissions.info();
  const double wavelength = 1.23984199e-9 / *settings.energy;
  const double area =
      std::numbers::pi * wavelength * *settings.distance / 1000 * settings.delta_over_beta;
  const auto along = [&](int axis) {
    return PaganinAxis(info.shape[axis], area / std::pow(pixel_in_meters(info, axis), 2));
  };
  if (product(info.shape) == 0) return transmissions;
  const PaganinFilter filter(transmissions, along(axis_y), along(axis_x));
  const Box all = Box::of(info.shape);
  Shape grain = info.shape;
  grain[axis_z] = grain_in_output(transmissions)[axis_z];
  return computed_from(
      transmissions,
      {.info = info,
       .grain = grain,
       .least_memory = filter.least_memory(),
       .input_box = [all](const Box& box) { return all.with(axis_z, box.range(axis_z)); },
       .compute = filter,
       .makes_whole_planes = true});
}

}  // namespace voxmill::tomography
