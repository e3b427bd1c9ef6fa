// The first stage of a back-projection: from projections to the samples of their spokes.

#include <complex>
#include <cstring>

#include "tasks/tomography/slices/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::tomography::HWY_NAMESPACE {
namespace slice_stages {
namespace {

/// Makes a projection's rows the lanes of every other vector from `to` on.
void load_projection(const View& sinograms, Index projection, float* to) {
  const Index columns = sinograms.box.extent(axis_x);
  const Index step = sinograms.strides[axis_x];
  std::array<const std::byte*, lanes> rows{};
  for (Index lane = 0; lane < lanes; ++lane) {
    rows[lane] = sinograms.data + projection * sinograms.strides[axis_y] +
                 std::min(lane, sinograms.box.extent(axis_z) - 1) * sinograms.strides[axis_z];
  }
  Index x = 0;
  for (; step == sizeof(float) && x + lanes <= columns; x += lanes) {
    alignas(64) std::array<float, lanes * pitch> square;
    for (Index lane = 0; lane < lanes; ++lane) {
      std::memcpy(&square[lane * pitch], rows[lane] + x * step, lanes * sizeof(float));
      __builtin_prefetch(rows[lane] + x * step + 256);
    }
    F::transpose_vectors(square.data(), to + x * pitch);
  }
  for (; x < columns; ++x) {
    for (Index lane = 0; lane < lanes; ++lane)
      std::memcpy(to + x * pitch + lane, rows[lane] + x * step, sizeof(float));
  }
}

void weigh_and_extend(const SliceTables& tables, float* row) {
  const Complex first = F::load(row);
  const Complex last = F::load(row + (tables.columns - 1) * pitch);
  const bool weighs = !tables.overlap.empty();
  for (Index x = 0; x < std::ssize(tables.overlap); ++x)
    F::store(scaled(F::load(row + x * pitch), splat(tables.overlap[x])), row + x * pitch);
  // The end of a half acquisition that lies in the overlap has faded out.
  const bool first_fades = weighs && tables.overlap.front() < tables.overlap.back();
  const Complex from = scaled(last, splat(weighs && !first_fades ? 0 : 1));
  const Complex rise = F::sub(scaled(first, splat(first_fades ? 0 : 1)), from);
  float* at = row + tables.columns * pitch;
  for (const float weight : tables.extension) {
    F::store(F::add(from, scaled(rise, splat(weight))), at);
    at += pitch;
  }
}

/// The factor of each sample of one projection: its share, the filter, and the phase that moves the
/// axis to the middle of the slice.
struct Factors {
  Factors(const SliceTables& tables, const SpokePart& part, float* memory)
      : re(memory), im(memory + tables.spokes.padded), sign(part.conjugate ? -1 : 1) {
    constexpr Index run = 64;
    const double turn = 2 * std::numbers::pi * part.origin / tables.spokes.padded;
    const std::complex<double> step = std::polar(1.0, turn);
    std::array<float, run> cosines{};
    std::array<float, run> sines{};
    std::complex<double> stride = 1;
    for (Index i = 0; i < run; ++i, stride = times(stride, step)) {
      cosines[i] = static_cast<float>(stride.real());
      sines[i] = static_cast<float>(stride.imag());
    }
    std::complex<double> start = part.share;
    for (Index first = 0; first < tables.spokes.samples(); first += run) {
      const auto a = static_cast<float>(start.real());
      const auto b = static_cast<float>(start.imag());
      const float* const response = &tables.response[first];
      const Index count = std::min(run, tables.spokes.samples() - first);
      for (Index i = 0; i < count; ++i) {
        re[first + i] = response[i] * (a * cosines[i] - b * sines[i]);
        im[first + i] = response[i] * (a * sines[i] + b * cosines[i]);
      }
      start = times(start, stride);
    }
  }

  static std::complex<double> times(std::complex<double> a, std::complex<double> b) {
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  }

  HWY_INLINE Complex apply(const Complex& value, Index sample) const {
    const std::array<float, 2> factor{re[sample], im[sample]};
    const Complex product = F::twiddled(value, factor.data());
    return {product.re, hn::Mul(product.im, splat(sign))};
  }

  float* re;
  float* im;
  float sign;
};

/// Writes `sample(r)` into the place of each strip that the spoke's sample r reaches.
template <class Sample>
HWY_INLINE void deal_out(const SliceGroup& group, Index spoke, const Sample& sample) {
  const SliceTables& tables = group.tables;
  const Strips& strips = tables.strips;
  const Index stored = group.stored_lanes;
  for (Index strip = 0; strip < strips.count(); ++strip) {
    const Range part = tables.spokes.reaching(tables.spokes.all[spoke], strips.columns(strip));
    if (part.size() == 0) break;
    const Index start = strips.starts[strip] + tables.offsets[spoke * strips.count() + strip];
    float* at = group.workspace + start * 2 * stored;
    const float* const end = at + part.size() * 2 * stored;
    for (Index r = part.begin; r < part.end; ++r, at += 2 * stored) {
      const Complex value = sample(r);
      if (stored == lanes) {
        F::stream(value, at);
      } else {
        put_stored(value, at, stored, end);
      }
    }
  }
}

void run_filter_projections(const SliceGroup& group, Index pair, float* own) {
  const SliceTables& tables = group.tables;
  const Index length = tables.spokes.padded;
  const Range spokes = tables.pairs[pair];
  const Spoke& spoke = tables.spokes.all[spokes.begin];
  const SpokePart& first = spoke.parts[0];
  const SpokePart& second =
      spokes.size() == 2 ? tables.spokes.all[spokes.begin + 1].parts[0] : spoke.parts[1];
  // Without a second projection the first stands in, with no share.
  load_projection(group.sinograms, first.projection, own);
  load_projection(group.sinograms, (second.projection < 0 ? first : second).projection,
                  own + lanes);
  weigh_and_extend(tables, own);
  transform(tables.row_fft, own);

  const Factors of_first(tables, first, own + length * pitch);
  const Factors of_second(tables, second, own + length * pitch + 2 * length);
  const std::int32_t* const positions = tables.row_fft.positions.data();
  const auto at = [=](Index r) HWY_ATTR { return F::load(own + positions[r] * pitch); };
  const auto opposite = [=](Index r) HWY_ATTR { return at(r == 0 ? 0 : length - r); };
  const auto first_sample = [=](Index r) HWY_ATTR {
    const Complex a = at(r);
    const Complex b = opposite(r);
    return of_first.apply({hn::Add(a.re, b.re), hn::Sub(a.im, b.im)}, r);
  };
  const auto second_sample = [=](Index r) HWY_ATTR {
    const Complex a = at(r);
    const Complex b = opposite(r);
    return of_second.apply({hn::Add(a.im, b.im), hn::Sub(b.re, a.re)}, r);
  };
  if (spokes.size() == 2) {
    deal_out(group, spokes.begin, first_sample);
    deal_out(group, spokes.begin + 1, second_sample);
  } else {
    deal_out(group, spokes.begin,
             [=](Index r) HWY_ATTR { return F::add(first_sample(r), second_sample(r)); });
  }
  hwy::FlushStream();
}

}  // namespace
}  // namespace slice_stages

using slice_stages::run_filter_projections;

}  // namespace voxmill::tomography::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::tomography {

HWY_EXPORT(run_filter_projections);

void filter_projections(const SliceGroup& group, Index pair, float* own) {
  HWY_DYNAMIC_DISPATCH(run_filter_projections)(group, pair, own);
}

}  // namespace voxmill::tomography
#endif
