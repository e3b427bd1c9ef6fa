#include <hwy/highway.h>

#include <cstring>

#include "tasks/match/kernels/cloud.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::matching::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, Points::block>;
using Vector = hn::Vec<Tag>;
constexpr Tag d;
constexpr hn::RebindToSigned<Tag> whole;

HWY_INLINE float total(Vector sums) {
  return hn::GetLane(hn::SumOfLanes(d, sums));
}

/// This many points at a time are placed, have their voxels fetched, and are summed. Two voxels
/// come with one plain load, which is several times as fast as gathering them.
constexpr std::size_t batch = 8 * Points::block;

struct Batch {
  std::array<std::array<float, batch>, 3> arms;
  std::array<std::array<float, batch>, 3> fractions;
  std::array<std::int32_t, batch> places;
  /// Two neighbours along x, for each of the four rows round a point.
  std::array<std::array<float, 2 * batch>, 4> pairs;
};

HWY_INLINE void place(const Points& points, std::size_t first, std::size_t count,
                      const PointField& field, const std::array<float, 9>& r,
                      const std::array<float, 3>& centre, Batch& out) {
  const std::array<std::int32_t, 3> strides{1, field.row, field.plane};
  for (std::size_t i = 0; i < count; i += hn::Lanes(d)) {
    const Vector px = hn::LoadU(d, &points.x[first + i]);
    const Vector py = hn::LoadU(d, &points.y[first + i]);
    const Vector pz = hn::LoadU(d, &points.z[first + i]);
    auto offset = hn::Zero(whole);
    for (std::size_t k = 0; k < 3; ++k) {
      const Vector arm = hn::MulAdd(
          hn::Set(d, r[3 * k]), px,
          hn::MulAdd(hn::Set(d, r[3 * k + 1]), py, hn::Mul(hn::Set(d, r[3 * k + 2]), pz)));
      const Vector at = hn::Add(arm, hn::Set(d, centre[k]));
      const auto below = hn::ConvertTo(whole, at);
      hn::StoreU(arm, d, &out.arms[k][i]);
      hn::StoreU(hn::Sub(at, hn::ConvertTo(d, below)), d, &out.fractions[k][i]);
      offset = hn::Add(offset, hn::Mul(below, hn::Set(whole, strides[k])));
    }
    hn::StoreU(offset, whole, &out.places[i]);
  }
}

HWY_INLINE void fetch(const PointField& field, std::size_t count, Batch& out) {
  const float* const values = field.values;
  const std::array<const float*, 4> rows{values, values + field.row, values + field.plane,
                                         values + field.plane + field.row};
  for (std::size_t i = 0; i < count; ++i) {
    const std::int32_t at = out.places[i];
    for (std::size_t k = 0; k < rows.size(); ++k)
      std::memcpy(&out.pairs[k][2 * i], rows[k] + at, 2 * sizeof(float));
  }
}

HWY_INLINE void add_slopes(const Batch& in, const float* weights, std::size_t count,
                           std::array<Vector, 7>& sums) {
  for (std::size_t i = 0; i < count; i += hn::Lanes(d)) {
    std::array<std::array<Vector, 2>, 4> corners{};
    std::array<Vector, 3> arm{};
    std::array<Vector, 3> t{};
    for (std::size_t k = 0; k < corners.size(); ++k)
      hn::LoadInterleaved2(d, &in.pairs[k][2 * i], corners[k][0], corners[k][1]);
    for (std::size_t k = 0; k < 3; ++k) {
      arm[k] = hn::LoadU(d, &in.arms[k][i]);
      t[k] = hn::LoadU(d, &in.fractions[k][i]);
    }
    // This interpolates along z, then y, then x.
    std::array<Vector, 2> here{};
    std::array<Vector, 2> dy{};
    std::array<Vector, 2> dz{};
    for (std::size_t k = 0; k < 2; ++k) {
      const Vector near_rise = hn::Sub(corners[2][k], corners[0][k]);
      const Vector far_rise = hn::Sub(corners[3][k], corners[1][k]);
      const Vector start = hn::MulAdd(t[2], near_rise, corners[0][k]);
      dy[k] = hn::Sub(hn::MulAdd(t[2], far_rise, corners[1][k]), start);
      here[k] = hn::MulAdd(t[1], dy[k], start);
      dz[k] = hn::MulAdd(t[1], hn::Sub(far_rise, near_rise), near_rise);
    }
    const Vector weight = hn::LoadU(d, weights + i);
    const std::array<Vector, 3> g{hn::Mul(weight, hn::Sub(here[1], here[0])),
                                  hn::Mul(weight, hn::MulAdd(t[0], hn::Sub(dy[1], dy[0]), dy[0])),
                                  hn::Mul(weight, hn::MulAdd(t[0], hn::Sub(dz[1], dz[0]), dz[0]))};
    sums[0] = hn::MulAdd(weight, here[0], hn::MulAdd(t[0], g[0], sums[0]));
    for (std::size_t k = 0; k < 3; ++k) {
      sums[1 + k] = hn::Add(sums[1 + k], g[k]);
      sums[4 + k] = hn::MulAdd(arm[(k + 1) % 3], g[(k + 2) % 3],
                               hn::NegMulAdd(arm[(k + 2) % 3], g[(k + 1) % 3], sums[4 + k]));
    }
  }
}

void slopes(const Points& points, const PointField& field, const std::array<float, 9>& r,
            const std::array<float, 3>& centre, std::array<float, 7>& out) {
  std::array<Vector, 7> sums{};
  sums.fill(hn::Zero(d));
  alignas(64) Batch current;  // NOLINT(*-member-init): each part is written before it is read
  for (std::size_t first = 0; first < points.weight.size(); first += batch) {
    const std::size_t count = std::min(batch, points.weight.size() - first);
    place(points, first, count, field, r, centre, current);
    fetch(field, count, current);
    add_slopes(current, &points.weight[first], count, sums);
  }
  for (std::size_t k = 0; k < sums.size(); ++k) out[k] = total(sums[k]);
}

void rows(const float* weights, const PointRow* table, std::span<const std::int32_t> places,
          PointRow& out) {
  for (std::size_t lane = 0; lane < out.values.size(); lane += hn::Lanes(d)) {
    std::array<Vector, 4> sums{};  // With several sums, no addition waits for the last.
    sums.fill(hn::Zero(d));
    for (std::size_t i = 0; i < places.size(); i += sums.size()) {
      for (std::size_t k = 0; k < sums.size(); ++k)
        sums[k] = hn::MulAdd(hn::Set(d, weights[i + k]),
                             hn::Load(d, &table[places[i + k]].values[lane]), sums[k]);
    }
    hn::Store(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])), d, &out.values[lane]);
  }
}

}  // namespace
}  // namespace voxmill::matching::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::matching {

HWY_EXPORT(slopes);
HWY_EXPORT(rows);

std::array<float, 7> sum_slopes(const Points& points, const PointField& field,
                                const std::array<float, 9>& matrix,
                                const std::array<float, 3>& centre) {
  std::array<float, 7> sums{};
  HWY_DYNAMIC_DISPATCH(slopes)(points, field, matrix, centre, sums);
  return sums;
}

PointRow sum_rows(const Points& points, std::span<const PointRow> table,
                  std::span<const std::int32_t> places) {
  PointRow sums;
  HWY_DYNAMIC_DISPATCH(rows)(points.weight.data(), table.data(), places, sums);
  return sums;
}

}  // namespace voxmill::matching
#endif
