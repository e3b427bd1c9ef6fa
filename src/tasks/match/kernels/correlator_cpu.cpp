// Two rotations share each transform, as its real and its imaginary part. A pair takes three steps:
//
// 1. The few planes of its kernels are transformed in x and y.
// 2. Column by column, the kernels are transformed in z, multiplied with the image's spectrum, and
//    brought back in z. Their full spectra never exist, and only valid planes are written.
// 3. Plane by plane, while it is in the cache, that is brought back in y and x and scored.

#include <mutex>

#include "device/cpu/targets.h"
#include "tasks/match/kernels/correlator.h"
#include "tasks/match/kernels/poser.h"
#include "tasks/match/kernels/tile_geometry.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tasks/match/kernels/correlator_cpu.cpp"
#include <hwy/foreach_target.h>

#include "device/cpu/fft-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::matching::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

template <class T>
class TileCorrelator final : public Correlator {
  using F = Fft<T>;
  using Vector = typename F::Vector;
  using Complex = typename F::Complex;
  using Dense = typename F::Dense;
  using Spaced = typename F::Spaced;
  static constexpr Index lanes = F::lanes;
  static constexpr Index pitch = F::pitch;
  static constexpr int lines_per_element = std::max<int>(1, pitch * sizeof(T) / 64);
  static constexpr Index gathered = TileGeometry::gathered;
  static constexpr Index ring = TileGeometry::ring;
  static constexpr T rounding = 32 * std::numeric_limits<T>::epsilon();

 public:
  TileCorrelator(const TileLayout& layout, const Probe& probe)
      : layout_(layout),
        probe_(probe),
        poser_(probe, layout),
        kernels_(layout.threads),
        g_(layout, lanes),
        memory_((g_.shared + layout.threads * g_.own) * pitch * Index{sizeof(T)}),
        plane_locks_(layout.valid[axis_z]) {
    for (const int axis : {axis_z, axis_y, axis_x}) stages_[axis] = plan_fft<T>(layout.size[axis]);
    T* next = reinterpret_cast<T*>(memory_.bytes().data());
    const auto take = [&next](Index elements) {
      return std::exchange(next, next + elements * pitch);
    };
    for (int i = 0; i < g_.images; ++i) images_[i] = take(g_.columns * layout.size[axis_z]);
    standings_ = take(g_.outputs * layout.valid[axis_z]);
    winners_ = take(g_.outputs * layout.valid[axis_z]);
    own_.resize(layout.threads);
    for (ThreadBuffers& own : own_) {
      for (int i = 0; i < g_.images; ++i)
        own.kernel_planes[i] = take(g_.spectral * layout.kernel[axis_z]);
      for (int i = 0; i < g_.terms; ++i) own.planes[i] = take(g_.spectral * layout.valid[axis_z]);
      for (int i = 0; i < g_.terms; ++i) own.spatial[i] = take(g_.spatial);
      for (int i = 0; i < g_.terms; ++i) own.rings[i] = take(ring * layout.valid[axis_z]);
      for (int i = 0; i < g_.images; ++i) own.kernel_lines[i] = take(g_.line);
      own.line = take(g_.line);
    }
  }

  void begin(const Shape& valid, double magnitude) override {
    valid_ = valid;
    floor_ = static_cast<T>(rounding * magnitude);
  }

  void set_searched(Index z, std::span<const std::uint8_t> searched) override {
    for (Index y = 0; y < round_up(valid_[axis_y], lanes); ++y) {
      for (Index x = 0; x < valid_[axis_x]; ++x) {
        const Index at = output(z, y / lanes, x);
        standings_[at * pitch + y % lanes] =
            y < valid_[axis_y] && searched[y * valid_[axis_x] + x] != 0 ? 1 : 0;
        standings_[at * pitch + lanes + y % lanes] = -std::numeric_limits<T>::infinity();
        winners_[at * lanes + y % lanes] = 0;
      }
    }
  }

  void load(Index z, std::span<const double> plane, bool for_deviation, int thread) override {
    const Index depth = layout_.size[axis_z];
    for (int image = 0; image < g_.images; ++image) {
      const auto value = [&](Index i) {
        const double f = std::isnan(plane[i]) ? 0 : plane[i];
        // Synthesis conjugates, hence the sign.
        if (image == 0) return std::pair(f, for_deviation ? -f * f : 0);
        return std::pair(image == 1 ? f * f : std::isnan(plane[i]) ? 0.0 : 1.0, 0.0);
      };
      analyse_plane(own_[thread], layout_.size, value, images_[image] + z * pitch, depth * pitch);
    }
  }

  Index parts() const override { return g_.x_blocks; }

  void transform(Index part, int /*thread*/) override {
    const Index depth = layout_.size[axis_z];
    Prefetcher none;
    for (int image = 0; image < g_.images; ++image) {
      for (Index y = 0; y < layout_.size[axis_y]; ++y) {
        T* const column = images_[image] + (part * layout_.size[axis_y] + y) * depth * pitch;
        F::analyse(stages_[axis_z], {column, pitch, depth}, {column}, none);
      }
    }
  }

  void divide_by_deviation() override {
    const ThreadBuffers& own = own_[0];
    analyse_kernel(own, 0, reinterpret_cast<const double*>(probe_.mask.data), nullptr);
    multiply(own);
    for (Index z = 0; z < valid_[axis_z]; ++z) {
      synthesise_plane(own, z);
      for (Index block = 0; block < ceil_div(valid_[axis_y], lanes); ++block) {
        const T* const row = synthesise_row(own, 0, block, z);
        for (Index x = 0; x < valid_[axis_x]; ++x) {
          const Complex sums = F::load(row + x * pitch);
          T* const weight = standings_ + output(z, block, x) * pitch;
          hn::Store(over_deviation(hn::Load(d, weight), sums.re, sums.im), d, weight);
        }
      }
    }
  }

  Trials score(std::span<const Pose> poses, int scorer) override {
    const ThreadBuffers& own = own_[scorer];
    std::array<Kernels, 2>& kernels = kernels_[scorer];
    const bool two = poses.size() > 1;
    for (std::size_t i = 0; i < poses.size(); ++i) poser_.pose(poses[i].map, kernels.at(i));
    for (int k = 0; k < g_.images; ++k)
      analyse_kernel(own, k, kernels[0][k].data(), two ? kernels[1][k].data() : nullptr);
    multiply(own);
    const auto rank_row =
        layout_.scoring == Scoring::plain         ? &TileCorrelator::rank_row<Scoring::plain>
        : layout_.scoring == Scoring::moving_mask ? &TileCorrelator::rank_row<Scoring::moving_mask>
                                                  : &TileCorrelator::rank_row<Scoring::both_masks>;
    Trials trials;
    for (Index z = 0; z < valid_[axis_z]; ++z) {
      synthesise_plane(own, z);
      for (Index block = 0; block < ceil_div(valid_[axis_y], lanes); ++block) {
        std::array<const T*, all_terms.size()> rows{};
        for (int term = 0; term < g_.terms; ++term)
          rows[term] = synthesise_row(own, term, block, z);
        const std::scoped_lock lock(plane_locks_[z].mutex);
        trials = trials + (this->*rank_row)(rows, output(z, block, 0), poses[0].index,
                                            two ? poses[1].index : -1);
      }
    }
    return trials;
  }

  void read(Index z, std::span<double> scores, std::span<float> indices) const override {
    for (Index y = 0, i = 0; y < valid_[axis_y]; ++y) {
      for (Index x = 0; x < valid_[axis_x]; ++x, ++i) {
        const Index at = output(z, y / lanes, x);
        scores[i] = standings_[at * pitch + lanes + y % lanes];
        indices[i] = static_cast<float>(winners_[at * lanes + y % lanes]);
      }
    }
  }

 private:
  struct ThreadBuffers {
    std::array<T*, 3> kernel_planes;
    std::array<T*, 3> kernel_lines;
    std::array<T*, all_terms.size()> planes;  ///< Spectral planes, transformed back in z.
    std::array<T*, all_terms.size()> spatial;
    std::array<T*, all_terms.size()> rings;  ///< For each plane, its last few columns.
    T* line;
  };

  struct alignas(64) Lock {
    std::mutex mutex;
  };

  static Prefetcher ahead_of(const T* start, Index elements, int rate) {
    return {reinterpret_cast<const char*>(start),
            reinterpret_cast<const char*>(start + elements * pitch), rate * lines_per_element};
  }

  Index output(Index z, Index block, Index x) const {
    return z * g_.outputs + block * valid_[axis_x] + x;
  }

  /// Transforms a dense plane into a spectral plane whose elements are `stride` apart. `value(i)`
  /// gives the real and the imaginary part of voxel i.
  template <class Value>
  void analyse_plane(const ThreadBuffers& own, const Shape& shape, const Value& value, T* out,
                     Index stride) const {
    const Index height = shape[axis_y];
    const Index width = shape[axis_x];
    const Index blocks = ceil_div(height, lanes);
    Prefetcher none;
    for (Index block = 0; block < blocks; ++block) {
      T* const row = own.spatial[0] + block * g_.row * pitch;
      for (Index lane = 0, y = block * lanes; lane < lanes; ++lane, ++y) {
        for (Index x = 0; x < width; ++x) {
          const auto [re, im] = y < height ? value(y * width + x) : std::pair(0.0, 0.0);
          row[x * pitch + lane] = static_cast<T>(re);
          row[x * pitch + lanes + lane] = static_cast<T>(im);
        }
      }
      F::analyse(stages_[axis_x], {row, pitch, width}, {row}, none);
      std::fill(row + layout_.size[axis_x] * pitch, row + g_.row * pitch, T{0});
    }
    const Index length = layout_.size[axis_y];
    for (Index column = 0; column < g_.x_blocks; ++column) {
      for (Index block = 0; block < blocks; ++block) {
        F::transpose(own.spatial[0] + (block * g_.row + column * lanes) * pitch,
                     own.line + block * lanes * pitch);
      }
      T* const to = out + column * length * stride;
      F::analyse(stages_[axis_y], {own.line, pitch, height}, {stride == pitch ? to : own.line},
                 none);
      for (Index y = 0; stride != pitch && y < length; ++y)
        F::store(F::load(own.line + y * pitch), to + y * stride);
    }
  }

  void analyse_kernel(const ThreadBuffers& own, int k, const double* real,
                      const double* imaginary) const {
    const double scale = 1 / static_cast<double>(product(layout_.size));
    const Index area = layout_.kernel[axis_y] * layout_.kernel[axis_x];
    for (Index z = 0; z < layout_.kernel[axis_z]; ++z) {
      const double* const re = &real[z * area];
      const double* const im = imaginary != nullptr ? &imaginary[z * area] : nullptr;
      const auto value = [=](Index i) {
        return std::pair(scale * re[i], im != nullptr ? scale * im[i] : 0.0);
      };
      analyse_plane(own, layout_.kernel, value, own.kernel_planes[k] + z * g_.spectral * pitch,
                    pitch);
    }
  }

  void multiply(const ThreadBuffers& own) const {
    const Index depth = layout_.size[axis_z];
    const Index thickness = layout_.kernel[axis_z];
    const Index stride = g_.spectral * pitch;
    for (Index column = 0; column < g_.columns; ++column) {
      std::array<Prefetcher, 3> ahead{};
      for (int k = 0; k < g_.images; ++k) {
        ahead[k] = ahead_of(images_[k] + (column + 1) * depth * pitch, depth, 1);
        T* const planes = own.kernel_planes[k] + column * pitch;
        F::analyse(stages_[axis_z], {planes, stride, thickness}, {own.kernel_lines[k]}, ahead[k]);
        for (Index z = 0; z < thickness; ++z)
          __builtin_prefetch(planes + z * stride + 2 * pitch, 0, 2);
      }
      for (int term = 0; term < g_.terms; ++term) {
        const auto [image, kernel] = all_terms[term];
        F::synthesise(
            stages_[axis_z],
            typename F::Product{images_[image] + column * depth * pitch, own.kernel_lines[kernel]},
            {own.line},
            Spaced{own.rings[term] + column % gathered * pitch, ring * pitch, valid_[axis_z]},
            ahead[image]);
        empty_rings(own, term, column);
      }
    }
    for (Index column = g_.columns; column < g_.columns + gathered - 1; ++column) {
      for (int term = 0; term < g_.terms; ++term) empty_rings(own, term, column);
    }
    hwy::FlushStream();
  }

  /// Writing single cache lines that lie far apart is slow. So columns gather in rings, and after
  /// each column a few of the planes, in turn, get all that has gathered for them.
  void empty_rings(const ThreadBuffers& own, int term, Index column) const {
    const Index first = std::max<Index>(column + 1 - gathered, 0);
    const Index end = std::min(column + 1, g_.columns);
    for (Index z = column % gathered, depth = valid_[axis_z]; z < depth; z += gathered) {
      const T* const from = own.rings[term] + z * ring * pitch;
      T* const to = own.planes[term] + z * g_.spectral * pitch;
      for (std::size_t i = first; std::cmp_less(i, end); ++i)
        F::stream(F::load(from + i % gathered * pitch), to + i * pitch);
    }
  }

  /// Transforms back in y, into the spatial planes.
  void synthesise_plane(const ThreadBuffers& own, Index z) const {
    const Index length = layout_.size[axis_y];
    const Index blocks = ceil_div(valid_[axis_y], lanes);
    for (int term = 0; term < g_.terms; ++term) {
      for (Index column = 0; column < g_.x_blocks; ++column) {
        T* const in = own.planes[term] + (z * g_.spectral + column * length) * pitch;
        Prefetcher ahead = ahead_of(in + length * pitch, length, 2);
        F::synthesise(stages_[axis_y], Dense{in}, {own.line}, Dense{own.line}, ahead);
        for (Index block = 0; block < blocks; ++block) {
          F::transpose(own.line + block * lanes * pitch,
                       own.spatial[term] + (block * g_.row + column * lanes) * pitch);
        }
      }
    }
  }

  const T* synthesise_row(const ThreadBuffers& own, int term, Index block, Index z) const {
    const Dense row{own.spatial[term] + block * g_.row * pitch};
    Prefetcher ahead =
        ahead_of(standings_ + output(z, block, 0) * pitch, term == 0 ? valid_[axis_x] : 0, 2);
    F::synthesise(stages_[axis_x], row, row, row, ahead);
    return row.data;
  }

  HWY_INLINE Vector over_deviation(Vector value, Vector mean, Vector mean_square) const {
    const Vector variance = hn::NegMulAdd(mean, mean, mean_square);
    const auto varies =
        hn::Gt(variance, hn::MulAdd(hn::Abs(mean_square), F::set(rounding), F::set(floor_)));
    return hn::IfThenElseZero(varies, hn::Div(value, hn::Sqrt(hn::Abs(variance))));
  }

  /// `at` is the place of one vector in each row.
  template <Scoring Kind>
  HWY_INLINE Vector score_at(const std::array<const T*, all_terms.size()>& rows, Index at) const {
    const Vector ft = hn::Load(d, rows[0] + at);
    if constexpr (Kind == Scoring::plain) return ft;
    const Vector f = hn::Load(d, rows[1] + at);
    const Vector ff = hn::Load(d, rows[2] + at);
    if constexpr (Kind == Scoring::moving_mask) return over_deviation(ft, f, ff);
    const Vector share = hn::Load(d, rows[3] + at);
    const Vector per_share = hn::Div(F::set(1), share);
    const Vector mean_f = hn::Mul(f, per_share);
    const Vector mean_t = hn::Mul(hn::Load(d, rows[4] + at), per_share);
    const Vector variance_t =
        hn::NegMulAdd(mean_t, mean_t, hn::Mul(hn::Load(d, rows[5] + at), per_share));
    const Vector covariance = hn::NegMulAdd(mean_f, mean_t, hn::Mul(ft, per_share));
    const auto enough =
        hn::And(hn::Ge(share, F::set(0.3 - rounding)), hn::Gt(variance_t, F::set(4 * rounding)));
    return hn::IfThenElseZero(
        enough, over_deviation(hn::Div(covariance, hn::Sqrt(hn::Abs(variance_t))), mean_f,
                               hn::Mul(ff, per_share)));
  }

  /// `second` is above `first`, or negative if there is none.
  template <Scoring Kind>
  Trials rank_row(const std::array<const T*, all_terms.size()>& given, Index start, Index first,
                  Index second) const {
    const auto rows = given;
    T* const standings = standings_ + start * pitch;
    T* const winners = winners_ + start * lanes;
    const Index other = second < 0 ? 0 : lanes;
    const auto scores_at = [&](Index x) HWY_ATTR {
      const Vector weight = hn::Load(d, standings + x * pitch);
      return std::pair(hn::Mul(score_at<Kind>(rows, x * pitch), weight),
                       hn::Mul(score_at<Kind>(rows, x * pitch + other), weight));
    };
    const hn::RebindToSigned<typename F::Tag> whole;
    const auto zeros_in = [&](Vector score) HWY_ATTR {
      return hn::BitCast(whole, hn::VecFromMask(d, hn::Eq(score, F::set(0))));
    };
    Vector squares = F::set(0);
    Vector second_squares = F::set(0);
    auto zeros = hn::Zero(whole);
    // A new best is rare and cannot be foreseen, and its winner is not in the cache. So the places
    // are first only listed, without a branch.
    std::array<Index, 64> listed;  // NOLINT(*-member-init)
    for (Index x = 0, width = valid_[axis_x]; x < width;) {
      std::size_t count = 0;
      for (const Index end = std::min(x + std::ssize(listed), width); x < end; ++x) {
        const auto [a, b] = scores_at(x);
        squares = hn::MulAdd(a, a, squares);
        second_squares = hn::MulAdd(b, b, second_squares);
        zeros = hn::Sub(zeros, hn::Add(zeros_in(a), zeros_in(b)));
        listed[count] = x;
        count += hn::AllFalse(d, hn::Ge(hn::Max(a, b), hn::Load(d, standings + x * pitch + lanes)))
                     ? 0
                     : 1;
      }
      for (const Index at : std::span(listed).first(count)) {
        const auto [a, b] = scores_at(at);
        const Vector score = hn::Max(a, b);
        const Vector best = hn::Load(d, standings + at * pitch + lanes);
        const Vector index = hn::IfThenElse(hn::Gt(b, a), F::set(static_cast<double>(second)),
                                            F::set(static_cast<double>(first)));
        const Vector old = hn::Load(d, winners + at * lanes);
        const auto wins =
            hn::Or(hn::Gt(score, best), hn::And(hn::Eq(score, best), hn::Lt(index, old)));
        hn::Store(hn::IfThenElse(wins, index, old), d, winners + at * lanes);
        hn::Store(hn::Max(score, best), d, standings + at * pitch + lanes);
      }
    }
    const Index trials = valid_[axis_x] * pitch - hn::GetLane(hn::SumOfLanes(whole, zeros));
    // Without a second rotation the first has been taken twice.
    const double share = second < 0 ? 0.5 : 1;
    return {share * static_cast<double>(trials),
            share * hn::GetLane(hn::SumOfLanes(d, hn::Add(squares, second_squares)))};
  }

  static constexpr typename F::Tag d{};

  TileLayout layout_;
  Probe probe_;
  Poser poser_;
  std::vector<std::array<Kernels, 2>> kernels_;
  TileGeometry g_;
  Buffer memory_;
  std::array<typename F::Stages, rank> stages_;
  std::array<T*, 3> images_{};
  T* standings_ = nullptr;  ///< For each vector of outputs: its weights, and its best scores.
  T* winners_ = nullptr;    ///< The indices of the rotations that gave those.
  std::vector<ThreadBuffers> own_;
  std::vector<Lock> plane_locks_;
  Shape valid_{};
  T floor_ = 0;
};

Correlator* new_correlator(const TileLayout& layout, const Probe& probe) {
  if (layout.float64) return new TileCorrelator<double>(layout, probe);
  return new TileCorrelator<float>(layout, probe);
}

Index correlator_lanes(bool float64) {
  return float64 ? Fft<double>::lanes : Fft<float>::lanes;
}

}  // namespace
}  // namespace voxmill::matching::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::matching {

HWY_EXPORT(new_correlator);
HWY_EXPORT(correlator_lanes);

std::unique_ptr<Correlator> make_correlator_on_cpu(const TileLayout& layout, const Probe& probe) {
  return std::unique_ptr<Correlator>(HWY_DYNAMIC_DISPATCH(new_correlator)(layout, probe));
}

TileCost correlator_cost_on_cpu(const TileLayout& layout) {
  return tile_cost(layout, HWY_DYNAMIC_DISPATCH(correlator_lanes)(layout.float64));
}

}  // namespace voxmill::matching
#endif
