#include "tasks/tomography/centre/reading.h"

#include <cmath>

#include "engine/window.h"
#include "ops/astype/cast.h"

namespace voxmill::tomography::centring {
namespace {

/// For each place along an axis of the output, the first of `depth` places of the input.
struct Picks {
  int axis = 0;
  std::vector<Index> firsts;  ///< They rise.
  Index depth = 1;
};

Picks spread_rows(int axis, const Shape& shape) {
  const Index height = shape[axis];
  const Index count = std::min(height, std::clamp<Index>(32768 / shape[axis_x], 4, 16));
  Picks rows{axis, {}, std::min<Index>(height / count, 16)};
  for (Index i = 0; i < count; ++i)
    rows.firsts.push_back(((2 * i + 1) * height - rows.depth * count) / (2 * count));
  return rows;
}

Info picked_info(Info info, const Picks& frames, const Picks& rows) {
  info.shape[frames.axis] = std::ssize(frames.firsts);
  info.shape[rows.axis] = std::ssize(rows.firsts);
  info.projections = nullptr;
  return info;
}

/// Picks frames, and averages the finite float32 values of each band of rows.
class PickLines final : public Step {
 public:
  PickLines(const Info& input, Picks frames, Picks rows)
      : Step(picked_info(input, frames, rows)),
        frames_(std::move(frames)),
        rows_(std::move(rows)) {}

  Range input_range(int axis, Range output) const override {
    if (axis != frames_.axis && axis != rows_.axis) return output;
    const Picks& picks = axis == frames_.axis ? frames_ : rows_;
    return {picks.firsts[output.begin], picks.firsts[output.end - 1] + picks.depth};
  }

  Index input_extent(int axis, Index output) const override {
    if (axis != frames_.axis && axis != rows_.axis) return output;
    const Index count = std::min(output, info().shape[axis]);
    Index most = 0;
    for (Index first = 0; count > 0 && first + count <= info().shape[axis]; ++first)
      most = std::max(most, input_range(axis, {first, first + count}).size());
    return most;
  }

  void apply(const View& in, const View& out, const Device& /*device*/,
             Scratch& /*scratch*/) const override {
    const Index first = out.box.begin[axis_x];
    for_each_position(out.box.with(axis_x, {first, first + 1}), [&](const Shape& at) {
      Shape from = at;
      from[frames_.axis] = frames_.firsts[at[frames_.axis]];
      from[rows_.axis] = rows_.firsts[at[rows_.axis]];
      const std::byte* const band = in.at(from);
      const Index stride = in.strides[rows_.axis];
      auto* const means = reinterpret_cast<float*>(out.at(at));
      for (Index x = 0; x < out.box.extent(axis_x); ++x) {
        double sum = 0;
        double count = 0;
        for (Index row = 0; row < rows_.depth; ++row) {
          const float value = reinterpret_cast<const float*>(band + row * stride)[x];
          if (!std::isfinite(value)) continue;
          sum += value;
          count += 1;
        }
        means[x] = static_cast<float>(sum / count);
      }
    });
  }

 private:
  Picks frames_;
  Picks rows_;
};

/// Splits the frames into groups that are read in one pass each: neighbours, and those that would
/// be decoded together.
std::vector<Picks> group_frames(const Chain& scan, int axis, std::vector<Index> frames) {
  const Source::Layout& source = scan.source().layout();
  const auto grain_of = [&](Index frame) {
    return scan.input_range(axis, {frame, frame + 1}).begin /
           (source.raw && !source.is_computed() ? 1 : source.grain[axis]);
  };
  std::ranges::sort(frames);
  std::vector<Picks> groups;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (i == 0 || (frames[i] > frames[i - 1] + 1 && grain_of(frames[i]) != grain_of(frames[i - 1])))
      groups.push_back({axis});
    groups.back().firsts.push_back(frames[i]);
  }
  return groups;
}

}  // namespace

SeamRows read_seams(const Chain& scan, int frame_axis, const Seams& seams, Context& context,
                    std::string_view name) {
  const Chain floats = scan.then(make_cast(scan.info(), DType::float32));
  const Picks rows = spread_rows(frame_axis == axis_z ? axis_y : axis_z, scan.info().shape);
  const Index count = std::ssize(seams.frames);
  SeamRows result{{}, seams.per_side, std::ssize(rows.firsts), scan.info().shape[axis_x]};
  // Beside the rows there are their spectra in float64, and the transforms of one row.
  const Index held = (12 * result.rows + 16) * count * result.columns + mebibyte;
  context.reserve(held);
  result.values.resize(result.rows * count * result.columns);
  for (const Picks& group : group_frames(floats, frame_axis, seams.frames)) {
    const Chain lines = floats.then(std::make_shared<PickLines>(floats.info(), group, rows));
    const Buffer buffer(lines.info().byte_count());
    const View view =
        View::dense(buffer.bytes().data(), DType::float32, Box::of(lines.info().shape));
    read_window(lines, view, context, name, "finding the centre");
    for_each_position(view.box.with(axis_x, {0, 1}), [&](const Shape& at) {
      const Index frame =
          std::ranges::find(seams.frames, group.firsts[at[frame_axis]]) - seams.frames.begin();
      std::copy_n(reinterpret_cast<const float*>(view.at(at)), result.columns,
                  &result.values[(at[rows.axis] * count + frame) * result.columns]);
    });
  }
  context.reserve(-held);
  return result;
}

}  // namespace voxmill::tomography::centring
