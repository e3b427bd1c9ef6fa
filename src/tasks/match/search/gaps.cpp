#include "tasks/match/search/gaps.h"

#include <random>

#include "tasks/match/boxes.h"

namespace voxmill::matching {
namespace {

/// Below this share of the template's mask, mcc gives no score.
constexpr double least_compared = 0.3;
constexpr Index gap_samples = 400;

template <class T>
std::vector<T> read_as(const VolumeReader& input, DType dtype, const Box& box, Context& reading) {
  std::vector<T> values(box.size());
  input.read(View::dense(reinterpret_cast<std::byte*>(values.data()), dtype, box), reading);
  return values;
}

}  // namespace

void map_compared(const std::optional<VolumeReader>& mask,
                  const std::optional<VolumeReader>& tomogram, const Shape& shape, Sink& sink,
                  Context& context) {
  Context reading = quiet_context(
      context, std::max<Index>({mask ? mask->reading_bytes(context) : 0,
                                tomogram ? tomogram->reading_bytes(context) : 0, mebibyte}));
  const Box all = Box::of(shape);
  // The blocks are deep, so that few of them cross any chunk of the input.
  const Grid grid{{1, 1, 64, 64, 128}};
  sink.begin();
  for_each_position(grid.cells(all), [&](const Shape& index) {
    context.progress("measuring", grid.cells(all).offset(index), grid.cells(all).size());
    const Box block = intersect(grid.box(index), all);
    std::vector<float> compared(block.size(), 1);
    if (mask)
      std::ranges::copy(read_as<std::uint8_t>(*mask, DType::boolean, block, reading),
                        compared.begin());
    if (tomogram) {
      const auto values = read_as<double>(*tomogram, DType::float64, block, reading);
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (!std::isfinite(values[i])) compared[i] = 0;
      }
    }
    write_floats(sink, compared, block);
  });
  sink.finish();
}

double gap_variance_at(const VolumeReader& compared, const Shape& at, double radius,
                       Context& reading) {
  const auto reach = static_cast<Index>(std::min(radius, 1e9));
  const Box box = intersect(cube_round(at, reach), Box::of(compared.shape()));
  const auto values = read_as<float>(compared, DType::float32, box, reading);
  double covered = 0;
  double kept = 0;
  const float* value = values.data();
  for_each_row(box, [&](const Shape& row) {
    const auto z = static_cast<double>(row[axis_z] - at[axis_z]);
    const auto y = static_cast<double>(row[axis_y] - at[axis_y]);
    for (Index i = 0; i < box.extent(axis_x); ++i, ++value) {
      const auto x = static_cast<double>(row[axis_x] + i - at[axis_x]);
      if (z * z + y * y + x * x > radius * radius) continue;
      covered += 1;
      kept += *value != 0 ? 1 : 0;
    }
  });
  return 1 / std::max(kept / covered, least_compared);
}

double mean_gap_variance(const VolumeReader& compared, const VolumeReader& scores, Index scored,
                         double radius, Context& context) {
  Context reading = quiet_context(context, compared.reading_bytes(context));
  // One voxel is drawn from each run of this many, as an even step could fall in step with the
  // rows.
  const Index run = std::max<Index>(1, scored / gap_samples);
  std::mt19937_64 random;  // NOLINT(*-random-generator-seed): every run is to have the same
  const auto within_run = [&] {
    return static_cast<Index>(random() % static_cast<std::uint64_t>(run));
  };
  Index seen = 0;
  Index count = 0;
  Index next = within_run();
  double sum = 0;
  const Box all = Box::of(scores.shape());
  for_each_band(all.shape(), [&](const Box& band) {
    context.progress("measuring", all.offset(band.begin), all.size());
    const std::vector<float> values = read_floats(scores, band);
    for (Index i = 0; i < band.size(); ++i) {
      if (values[i] == 0 || seen++ != next) continue;
      sum += gap_variance_at(compared, band.position(i), radius, reading);
      ++count;
      next = count * run + within_run();
    }
  });
  return count == 0 ? 1 : sum / static_cast<double>(count);
}

}  // namespace voxmill::matching
