#include "tasks/match/search/tile_image.h"

#include "engine/parallel.h"
#include "tasks/match/median.h"

namespace voxmill::matching {
namespace {

DType working_dtype(const VolumeReader& tomogram) {
  const DType dtype = tomogram.info().dtype;
  return item_size(dtype) <= 2 || dtype == DType::float32 ? DType::float32 : DType::float64;
}

}  // namespace

TileImage::TileImage(const VolumeReader& tomogram, const std::optional<VolumeReader>& mask,
                     const TileLayout& layout, double fill, bool hides)
    : tomogram_(tomogram),
      mask_(mask),
      layout_(layout),
      fill_(fill),
      hides_(hides && mask),
      dtype_(working_dtype(tomogram)),
      values_(product(layout.size) * item_size(dtype_)),
      kept_(mask ? product(layout.size) : 0) {}

Index TileImage::voxel_bytes(const VolumeReader& tomogram, bool has_mask) {
  return item_size(working_dtype(tomogram)) + (has_mask ? 1 : 0);
}

bool TileImage::read(const Box& outputs, Context& context) {
  outputs_ = outputs;
  Box box;
  Index stride = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    std::vector<Index>& places = places_[axis];
    const Index kernel = layout_.kernel[axis];
    places.resize(outputs.extent(axis) + kernel - 1);
    for (Index i = 0; i < extent(axis); ++i)
      places[i] = mirrored(outputs.begin[axis] - kernel / 2 + i, tomogram_.shape()[axis]);
    const auto [first, last] = std::ranges::minmax(places);
    box = box.with(axis, {first, last + 1});
    for (Index& place : places) place = (place - first) * stride;
    stride *= box.extent(axis);
  }
  if (mask_) {
    kept_view_ = View::dense(kept_.bytes().data(), DType::boolean, box);
    mask_->read(kept_view_, context);
    if (is_filled(hides_ ? kept_view_ : kept_view_.sub(outputs), Voxel{})) return false;
  }
  tomogram_.read(View::dense(values_.bytes().data(), dtype_, box), context);
  return true;
}

inline double TileImage::stored(Index place) const {
  const std::byte* const data = values_.bytes().data();
  const double value = dtype_ == DType::float32 ? reinterpret_cast<const float*>(data)[place]
                                                : reinterpret_cast<const double*>(data)[place];
  return std::isfinite(value) && !(hides_ && kept_view_.data[place] == std::byte{0}) ? value
                                                                                     : fill_;
}

void TileImage::plane(Index z, double centre, double scale, std::span<double> out) const {
  std::ranges::fill(out, 0);
  for (Index y = 0; z < extent(axis_z) && y < extent(axis_y); ++y) {
    double* const row = &out[y * layout_.size[axis_x]];
    for (Index x = 0; x < extent(axis_x); ++x) row[x] = (value(z, y, x) - centre) * scale;
  }
}

void TileImage::row(Index z, Index y, Index x, double centre, double scale,
                    std::span<double> out) const {
  for (double& voxel : out) voxel = (value(z, y, x++) - centre) * scale;
}

void TileImage::searched(Index z, std::span<std::uint8_t> out) const {
  std::ranges::fill(out, 1);
  if (!mask_ || hides_) return;
  const Box plane =
      outputs_.with(axis_z, {outputs_.begin[axis_z] + z, outputs_.begin[axis_z] + z + 1});
  copy(kept_view_.sub(plane),
       View::dense(std::as_writable_bytes(out).data(), DType::boolean, plane));
}

Contrast TileImage::contrast(int threads) const {
  const Box all = Box::of({1, 1, extent(axis_z), extent(axis_y), extent(axis_x)});
  std::vector<double> values;
  std::vector<double> differences;
  std::vector<double> local;
  const Index lag = std::max<Index>(1, layout_.kernel[axis_x] / 4);
  for (Index i = 0, step = (all.size() / 8192) | 1; i < all.size(); i += step) {
    const auto [t, c, z, y, x] = all.position(i);
    const double here = value(z, y, x);
    const double difference = std::abs(here - value(z, y, x >= lag ? x - lag : x + lag));
    if (!std::isnan(here)) values.push_back(here);
    if (difference > 0) differences.push_back(difference);
    // The greatest difference to the corners of a small box is taken, as a single one is often near
    // 0 by chance.
    const auto beside = [&](Index at, int axis, bool moves) {
      const Index apart = moves ? layout_.kernel[axis] / 2 : 0;
      return at >= apart ? at - apart : std::min(at + apart, extent(axis) - 1);
    };
    double farthest = difference;
    for (int corner = 1; corner < 8; ++corner) {
      const double there =
          value(beside(z, axis_z, (corner & 4) != 0), beside(y, axis_y, (corner & 2) != 0),
                beside(x, axis_x, (corner & 1) != 0));
      farthest = std::fmax(farthest, std::abs(here - there));
    }
    if (farthest > 0) local.push_back(farthest);
  }
  Contrast contrast{median_of(values), median_of(differences)};
  const double quiet = local.empty() ? 1 : lowest(local, 200) / median_of(local);

  struct Sums {
    double greatest = 0;
    double squares = 0;
    double fourths = 0;
  };
  const double scale = contrast.spread > 1e-300 ? 1 / contrast.spread : 1;
  std::vector<Sums> planes(extent(axis_z));
  for_each_in_parallel(extent(axis_z), threads, [&](Index z, int /*thread*/) {
    Sums sums;
    for (Index y = 0; y < extent(axis_y); ++y) {
      for (Index x = 0; x < extent(axis_x); ++x) {
        const double distance = std::abs(value(z, y, x) - contrast.centre);
        if (std::isnan(distance)) continue;
        const double square = distance * scale * distance * scale;
        sums = {std::max(sums.greatest, distance), sums.squares + square,
                sums.fourths + square * square};
      }
    }
    planes[z] = sums;
  });
  Sums total;
  for (const Sums& sums : planes)
    total = {std::max(total.greatest, sums.greatest), total.squares + sums.squares,
             total.fourths + sums.fourths};
  const auto count = static_cast<double>(all.size());
  return {contrast.centre,
          1 / scale,
          total.greatest,
          total.squares / count,
          std::sqrt(total.fourths / count),
          quiet};
}

}  // namespace voxmill::matching
