#include "volume/source.h"

namespace voxmill {
namespace {

Box mirrored(const Box& box, Index frames) {
  return box.with(axis_t, {frames - box.end[axis_t], frames - box.begin[axis_t]});
}

class ReversedReader final : public Reader {
 public:
  explicit ReversedReader(const Source& forwards)
      : forwards_(forwards), reader_(forwards.open_reader()) {}

  void read(const View& out, Worker& worker) override {
    View backwards = out.sub(out.box.with(axis_t, {out.box.end[axis_t] - 1, out.box.end[axis_t]}));
    backwards.box = mirrored(out.box, forwards_.layout().shape[axis_t]);
    backwards.strides[axis_t] *= -1;
    read_box(forwards_, *reader_, backwards, worker);
  }

 private:
  const Source& forwards_;
  std::unique_ptr<Reader> reader_;
};

class ReversedSource final : public Source {
 public:
  explicit ReversedSource(SourcePtr forwards)
      : Source(layout_of(forwards->layout())), forwards_(std::move(forwards)) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<ReversedReader>(*forwards_);
  }

  StoredBox stored_box(const Box& box) const override {
    return forwards_->stored_box(mirrored(box, layout().shape[axis_t]));
  }

 private:
  static Layout layout_of(Layout layout) {
    layout.memory.reset();
    for (Gap& gap : layout.gaps) gap.box = mirrored(gap.box, layout.shape[axis_t]);
    return layout;
  }

  SourcePtr forwards_;
};

}  // namespace

SourcePtr reversed_in_time(SourcePtr source) {
  return std::make_shared<ReversedSource>(std::move(source));
}

}  // namespace voxmill
