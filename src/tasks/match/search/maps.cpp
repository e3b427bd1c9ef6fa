#include "tasks/match/search/maps.h"

#include "base/text.h"
#include "formats/mrc/mrc.h"
#include "formats/open.h"

namespace voxmill::matching {

Info map_info(const Info& tomogram) {
  Info info{tomogram.shape, DType::float32, tomogram.axes, tomogram.has_voxel_size};
  info.axes[axis_t] = info.axes[axis_c] = {};
  return info;
}

OutputMap::OutputMap(const Info& tomogram, const Path& folder, std::string_view stem)
    : info_(map_info(tomogram)) {
  if (!folder.empty()) {
    std::vector<Remark> ignored;
    file_ = folder / fmt::format("{}.mrc", stem);
    sink_ = make_mrc_sink(file_, info_, false, ignored);
    return;
  }
  const auto buffer = std::make_shared<Buffer>(info_.byte_count());
  const View view = View::dense(buffer->bytes().data(), info_.dtype, Box::of(info_.shape));
  sink_ = make_memory_sink(view);
  memory_ = make_memory_source(view, false, buffer);
}

VolumeReader OutputMap::input() const {
  return {Chain(memory_ ? memory_ : open_input(file_, {}).volume.shared_source(), info_), file_,
          "a map"};
}

Sink& no_sink() {
  struct DiscardingSink final : Sink {
    DiscardingSink() : Sink({}) {}
    void write(const View& /*voxels*/, Worker& /*worker*/) override {}
  };
  static DiscardingSink sink;
  return sink;
}

void write_floats(Sink& sink, std::span<float> values, const Box& box, int thread) {
  std::vector<std::byte> scratch(sink.layout().needs.scratch);
  Worker worker{.id = thread, .scratch = Scratch(scratch)};
  sink.write(View::dense(std::as_writable_bytes(values).data(), DType::float32, box), worker);
}

std::vector<float> read_floats(const VolumeReader& map, const Box& box) {
  std::vector<float> values(box.size());
  const Source& source = map.volume().source();
  Worker worker;
  read_box(source, *source.open_reader(),
           View::dense(reinterpret_cast<std::byte*>(values.data()), DType::float32, box), worker);
  return values;
}

void for_each_band(const Shape& shape, const std::function<void(const Box&)>& action) {
  const Grid bands{{1, 1, 1, ceil_div(256 * kibibyte, shape[axis_x]), shape[axis_x]}};
  for_each_position(bands.cells(Box::of(shape)), [&](const Shape& index) {
    action(intersect(bands.box(index), Box::of(shape)));
  });
}

}  // namespace voxmill::matching
