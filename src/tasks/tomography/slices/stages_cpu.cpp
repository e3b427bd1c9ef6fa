#include <complex>
#include <cstring>

#include "device/cpu/fft-inl.h"
#include "tasks/tomography/slices/stages.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::tomography::HWY_NAMESPACE {
namespace {
namespace slice_stages {

namespace hn = hwy::HWY_NAMESPACE;
using cpu::HWY_NAMESPACE::Prefetcher;

// More lanes would need more memory, and their transforms would not fit into the cache.
using Tag = hn::CappedTag<float, 8>;
// Fused arithmetic gains nothing here, where loads and stores set the pace.
using F = cpu::HWY_NAMESPACE::Fft<float, Tag, false>;
using Vector = F::Vector;
using Complex = F::Complex;
constexpr Index lanes = F::lanes;
constexpr Index pitch = F::pitch;
constexpr int taps = GriddingKernel::taps;

HWY_INLINE Vector splat(float value) {
  return hn::Set(Tag(), value);
}

HWY_INLINE Complex scaled(const Complex& value, Vector factor) {
  return {hn::Mul(value.re, factor), hn::Mul(value.im, factor)};
}

HWY_INLINE void add_to(float* at, const Complex& value) {
  F::store(F::add(F::load(at), value), at);
}

/// Loads an element of the workspace. Lanes past the stored ones get other numbers, and go unused.
HWY_INLINE Complex load_stored(const float* at, Index stored) {
  return {hn::LoadU(Tag(), at), hn::LoadU(Tag(), at + stored)};
}

/// Stores an element of the workspace. It may spoil what follows, up to `end`.
HWY_INLINE void put_stored(const Complex& value, float* at, Index stored, const float* end) {
  if (HWY_LIKELY(at + stored + lanes <= end)) {
    hn::StoreU(value.re, Tag(), at);
    hn::StoreU(value.im, Tag(), at + stored);
  } else {
    alignas(64) std::array<float, pitch> whole;
    F::store(value, whole.data());
    for (Index i = 0; i < lanes; ++i) {
      if (i < stored) at[i] = whole[i], at[stored + i] = whole[lanes + i];
    }
  }
}

HWY_NOINLINE void run_twiddled(const FftStage<float>& stage, F::Dense data) {
  Prefetcher none;
  if (stage.radix == 6) {
    F::butterflies<true, true>(stage, data, data, none, std::make_index_sequence<6>());
  } else {
    F::run<true, true>(stage, data, data, none);
  }
}

void transform(const BlockedFft& fft, float* data) {
  Prefetcher none;
  for (const FftStage<float>& stage : fft.outer) run_twiddled(stage, {data});
  for (Index start = 0; start < std::ssize(fft.positions); start += fft.block) {
    const F::Dense block{data + start * pitch};
    for (std::size_t k = 0; k + 1 < fft.inner.size(); ++k) run_twiddled(fft.inner[k], block);
    F::run<true, false>(fft.inner.back(), block, block, none);
  }
}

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

void filter(const SliceGroup& group, Index pair, float* own) {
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

/// The kernel's weights along one axis, for up to `run` samples of a spoke.
struct Weights {
  static constexpr Index run = 64;

  /// `place` is that of the first sample, plus half a cell. Only its fraction counts.
  HWY_INLINE Weights(const GriddingKernel& kernel, GridPlace place, GridPlace step, Index count) {
    const hn::RebindToUnsigned<Tag> words;
    const auto word = [&](GridPlace value)
                          HWY_ATTR { return hn::Set(words, static_cast<std::uint32_t>(value)); };
    auto fractions = hn::Add(word(place - grid_cell / 2), hn::Mul(hn::Iota(words, 0), word(step)));
    for (Index k = 0; k < count; k += lanes, fractions = hn::Add(fractions, word(lanes * step))) {
      const auto from_middle = hn::BitCast(hn::RebindToSigned<Tag>(), fractions);
      const Vector x = hn::Mul(hn::ConvertTo(Tag(), from_middle), splat(1.0F / grid_cell));
      const Vector square = hn::Mul(x, x);
      HWY_UNROLL(3)
      for (int tap = 0; tap <= taps / 2; ++tap) {
        const auto& c = kernel.polynomials[tap];
        Vector even = splat(c[GriddingKernel::terms - 2]);
        Vector odd = splat(c[GriddingKernel::terms - 1]);
        for (int term = GriddingKernel::terms - 4; term >= 0; term -= 2) {
          even = F::mul_add(even, square, splat(c[term]));
          odd = F::mul_add(odd, square, splat(c[term + 1]));
        }
        if (tap == taps / 2) {
          hn::Store(even, Tag(), &of_tap[tap][k]);
        } else {
          hn::Store(F::mul_add(odd, x, even), Tag(), &of_tap[tap][k]);
          hn::Store(F::neg_mul_add(odd, x, even), Tag(), &of_tap[taps - 1 - tap][k]);
        }
      }
    }
  }

  alignas(64) std::array<std::array<float, run>, taps> of_tap;
};

/// A spoke's way through a strip. Places have half a cell added, so that their whole part is the
/// first cell that the kernel reaches.
struct Walk {
  GridPlace column;
  GridPlace row;
  GridPlace column_step;
  GridPlace row_step;
};

/// Adds `count` samples to the grid, and returns the next. `column_at` has the start of each
/// column.
HWY_NOINLINE const float* spread_samples(const GriddingKernel& kernel, Walk walk, Index count,
                                         const float* sample, Index stored,
                                         float* const* column_at) {
  constexpr Index run = Weights::run;
  for (; count > 0; count -= run) {
    const Index now = std::min(count, run);
    const Weights across(kernel, walk.column, walk.column_step, now);
    const Weights down(kernel, walk.row, walk.row_step, now);
    for (Index k = 0; k < now; ++k) {
      const Complex value = load_stored(sample, stored);
      __builtin_prefetch(sample + 16 * pitch);
      std::array<Vector, taps> weights;
      for (int j = 0; j < taps; ++j) weights[j] = splat(down.of_tap[j][k]);
      float* const* const columns = column_at + (walk.column >> 32);
      const Index row = (walk.row >> 32) * pitch;
      // Unrolled, this loop has more addresses than there are registers.
      HWY_UNROLL(1)
      for (int i = 0; i < taps; ++i) {
        const Complex share = scaled(value, splat(across.of_tap[i][k]));
        float* const cells = columns[i] + row;
        HWY_UNROLL(5)
        for (int j = 0; j < taps; ++j) {
          const Complex sum = F::load(cells + j * pitch);
          F::store(
              {F::mul_add(share.re, weights[j], sum.re), F::mul_add(share.im, weights[j], sum.im)},
              cells + j * pitch);
        }
      }
      sample += 2 * stored;
      walk.column += walk.column_step;
      walk.row += walk.row_step;
    }
  }
  return sample;
}

/// Adds all samples of a strip to its columns, spoke by spoke and from the origin outwards.
void spread(const SliceGroup& group, Index strip, float* own) {
  const SliceTables& tables = group.tables;
  const Strips& strips = tables.strips;
  const Range columns = strips.columns(strip);
  // What falls outside the strip goes into a spare column.
  std::array<float*, Strips::widest + 2 * taps> column_at{};
  const Index before = columns.begin - (taps - 1);
  for (Index i = 0; i < std::ssize(column_at); ++i) {
    const Index column = before + i - columns.begin;
    const bool inside = column >= 0 && column < columns.size();
    column_at[i] = own + (inside ? column : strips.width) * strips.column_pitch * pitch;
  }
  const float* sample = group.workspace + strips.starts[strip] * 2 * group.stored_lanes;
  for (const Spoke& spoke : tables.spokes.all) {
    const Range part = tables.spokes.reaching(spoke, columns);
    const Walk walk{part.begin * spoke.column_step + grid_cell / 2 - before * grid_cell,
                    part.begin * spoke.row_step + (tables.spokes.grid + 1) * (grid_cell / 2),
                    spoke.column_step, spoke.row_step};
    sample = spread_samples(tables.kernel, walk, part.size(), sample, group.stored_lanes,
                            column_at.data());
  }
}

/// Leaves the strip's columns as it finds them, which is 0.
void grid(const SliceGroup& group, Index strip, float* own) {
  const SliceTables& tables = group.tables;
  const Index length = tables.spokes.grid;
  const Index width = tables.strips.columns(strip).size();
  const Index column_pitch = tables.strips.column_pitch * pitch;
  float* const columns = own + tables.strips.own_rows * pitch;
  spread(group, strip, columns);

  const Index stored = group.stored_lanes;
  const Index size = tables.spokes.size;
  const std::int32_t* const positions = tables.voxel_positions.data();
  for (Index column = 0; column < width; ++column) {
    float* const start = columns + column * column_pitch;
    // The grid is periodic, and the kernel has reached past both of its ends.
    float* const cells = start + taps / 2 * pitch;
    for (Index i = -taps / 2; i < 0; ++i)
      add_to(cells + (length + i) * pitch, F::load(cells + i * pitch));
    for (Index i = 0; i <= taps / 2; ++i)
      add_to(cells + i * pitch, F::load(cells + (length + i) * pitch));
    transform(tables.grid_fft, cells);
    float* at = group.workspace + (tables.strips.starts[strip] + 2 * column) * 2 * stored;
    for (Index y = 0; y < size; y += 2, at += 4 * width * stored) {
      // The columns that follow are still to be written, so they may be spoilt.
      const float* const end = at + 4 * (width - column) * stored;
      put_stored(F::load(cells + positions[y] * pitch), at, stored, end);
      put_stored(F::load(cells + positions[y + 1] * pitch), at + 2 * stored, stored, end);
    }
    std::fill_n(start, column_pitch, 0.0F);
  }
}

/// Makes the whole spectrum of one row plus i times another, from the halves that the strips hold.
void join_rows(const SliceGroup& group, Index pair, float* row) {
  const Strips& strips = group.tables.strips;
  const Index length = group.tables.spokes.grid;
  const Index stored = group.stored_lanes;
  constexpr Index reach = taps / 2;
  // Around the frequency 0 and the highest, the half overlaps its mirror image.
  const auto cell = [=](Index u) { return row + (u + length) % length * pitch; };
  for (Index u = -reach; u <= reach; ++u) {
    std::fill_n(cell(u), pitch, 0.0F);
    std::fill_n(cell(length / 2 + u), pitch, 0.0F);
  }
  const auto start_of = [&](Index strip) {
    const Index start = strips.starts[strip] + pair * 2 * strips.columns(strip).size();
    return group.workspace + start * 2 * stored;
  };
  for (Index strip = 0; strip < strips.count(); ++strip) {
    const Range columns = strips.columns(strip);
    const float* at = start_of(strip);
    const float* next = start_of(std::min(strip + 1, strips.count() - 1));
    for (Index u = columns.begin - reach; u < columns.end - reach; ++u) {
      const Complex a = load_stored(at, stored);
      const Complex b = load_stored(at + 2 * stored, stored);
      __builtin_prefetch(next);
      __builtin_prefetch(next + 2 * stored);
      at += 4 * stored;
      next += 4 * stored;
      const Complex direct{hn::Sub(a.re, b.im), hn::Add(a.im, b.re)};
      const Complex mirrored{hn::Add(a.re, b.im), hn::Sub(b.re, a.im)};
      if (HWY_LIKELY(u > reach && u < length / 2 - reach)) {
        F::store(direct, row + u * pitch);
        F::store(mirrored, row + (length - u) * pitch);
      } else {
        add_to(cell(u), direct);
        add_to(cell(-u), mirrored);
      }
    }
  }
}

/// Writes row `y` of the slices, whose voxels are the lanes of every other vector from `row` on.
void write_row(const SliceGroup& group, Index y, const float* row) {
  const SliceTables& tables = group.tables;
  const View& slices = group.slices;
  const Range wanted = slices.box.range(axis_x);
  const Index count = slices.box.extent(axis_z);
  const Index step = slices.strides[axis_x];
  const Index slice_step = slices.strides[axis_z];
  const std::int32_t* const positions = tables.voxel_positions.data();
  const float* const factors = tables.voxel_factors.data();
  // The frequency 0 lies in the middle of a column, which turns the sign of every other row.
  const float of_row = (y - tables.spokes.size / 2) % 2 == 0 ? factors[y] : -factors[y];
  const auto voxels = [=](Index x) HWY_ATTR {
    return hn::Mul(hn::Load(Tag(), row + positions[x] * pitch), splat(of_row * factors[x]));
  };
  std::byte* to = slices.data + (y - slices.box.begin[axis_y]) * slices.strides[axis_y];
  alignas(64) std::array<float, lanes * pitch> square;
  Index x = wanted.begin;
  for (; step == sizeof(float) && x + lanes <= wanted.end; x += lanes, to += lanes * step) {
    for (Index i = 0; i < lanes; ++i) hn::Store(voxels(x + i), Tag(), &square[i * pitch]);
    F::transpose_vectors(square.data(), square.data());
    for (Index lane = 0; lane < count; ++lane) {
      __builtin_prefetch(to + lane * slice_step + 256, 1);
      std::memcpy(to + lane * slice_step, &square[lane * pitch], lanes * sizeof(float));
    }
  }
  for (; x < wanted.end; ++x, to += step) {
    hn::Store(voxels(x), Tag(), square.data());
    for (Index lane = 0; lane < count; ++lane)
      std::memcpy(to + lane * slice_step, &square[lane], sizeof(float));
  }
}

void finish(const SliceGroup& group, Index pair, float* own) {
  join_rows(group, pair, own);
  transform(group.tables.grid_fft, own);
  const Range wanted = group.slices.box.range(axis_y);
  if (2 * pair >= wanted.begin) write_row(group, 2 * pair, own);
  if (2 * pair + 1 < wanted.end) write_row(group, 2 * pair + 1, own + lanes);
}

}  // namespace slice_stages

Index slice_lanes_here() {
  return slice_stages::lanes;
}

void filter_projections_here(const SliceGroup& group, Index pair, float* own) {
  slice_stages::filter(group, pair, own);
}

void grid_strip_here(const SliceGroup& group, Index strip, float* own) {
  slice_stages::grid(group, strip, own);
}

void finish_rows_here(const SliceGroup& group, Index pair, float* own) {
  slice_stages::finish(group, pair, own);
}

}  // namespace
}  // namespace voxmill::tomography::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::tomography {

HWY_EXPORT(slice_lanes_here);
HWY_EXPORT(filter_projections_here);
HWY_EXPORT(grid_strip_here);
HWY_EXPORT(finish_rows_here);

Index slice_lanes() {
  return HWY_DYNAMIC_DISPATCH(slice_lanes_here)();
}

void filter_projections(const SliceGroup& group, Index pair, float* own) {
  HWY_DYNAMIC_DISPATCH(filter_projections_here)(group, pair, own);
}

void grid_strip(const SliceGroup& group, Index strip, float* own) {
  HWY_DYNAMIC_DISPATCH(grid_strip_here)(group, strip, own);
}

void finish_rows(const SliceGroup& group, Index pair, float* own) {
  HWY_DYNAMIC_DISPATCH(finish_rows_here)(group, pair, own);
}

}  // namespace voxmill::tomography
#endif
