#include "tasks/tracks/formats/labels.h"

#include "engine/window.h"
#include "ops/astype/cast.h"

namespace voxmill::tracks {

Column read_labels(const Chain& image, Index frame, Context& context, std::string_view name) {
  const Box box = Box::of(image.info().shape).with(axis_t, {frame, frame + 1}).with(axis_c, {0, 1});
  Column labels =
      make_column(DType::int64, {box.extent(axis_z), box.extent(axis_y), box.extent(axis_x)});
  read_window(image.then(make_cast(image.info(), DType::int64)),
              View::dense(bytes_of(labels).data(), DType::int64, box), context, name);
  return labels;
}

std::map<Index, std::array<double, 4>> sum_positions(const Column& labels) {
  std::map<Index, std::array<double, 4>> sums;
  const auto values = values_of<Index>(labels);
  const Index width = labels.shape[2];
  for (Index i = 0, end = 0; i < std::ssize(values); i = end) {
    end = i + 1;
    while (end % width != 0 && values[end] == values[i]) ++end;
    if (values[i] == 0) continue;
    const Index row = i / width;
    const Index plane = row / labels.shape[1];
    const auto count = static_cast<double>(end - i);
    const std::array means{static_cast<double>(plane), static_cast<double>(row % labels.shape[1]),
                           static_cast<double>(i % width) + (count - 1) / 2, 1.0};
    auto& sum = sums[values[i]];
    for (std::size_t k = 0; k < sum.size(); ++k) sum[k] += count * means[k];
  }
  return sums;
}

}  // namespace voxmill::tracks
