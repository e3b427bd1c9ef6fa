#include "engine/computed/row_copy.h"

#include "volume/raw.h"

namespace voxmill {

class RowCopy::CopySink final : public Sink {
 public:
  CopySink(std::shared_ptr<const RowCopy> copy, Index shared_bytes)
      : Sink({.chunk = {1, 1, 1, 1, copy->box_.extent(axis_x)},
              .file = {},
              .shared_bytes = shared_bytes}),
        copy_(std::move(copy)) {}

  void write(const View& voxels, Worker& worker) override { copy_->write(voxels, worker); }

 private:
  std::shared_ptr<const RowCopy> copy_;
};

class RowCopy::CopySource final : public Source {
 public:
  explicit CopySource(std::shared_ptr<const RowCopy> copy)
      : Source({.shape = copy->original_->layout().shape,
                .dtype = copy->dtype_,
                .grain = {1, 1, 1, copy->band_rows_, copy->box_.extent(axis_x)},
                .raw = true,
                .needs = raw_needs,
                .held = copy->original_->layout().held}),
        copy_(std::move(copy)) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<CopyReader>(*copy_);
  }

  StoredBox stored_box(const Box& box) const override { return copy_->original_->stored_box(box); }

 private:
  class CopyReader final : public Reader {
   public:
    explicit CopyReader(const RowCopy& copy) : copy_(copy) {}
    void read(const View& out, Worker& worker) override { copy_.read(out, worker); }

   private:
    const RowCopy& copy_;
  };

  std::shared_ptr<const RowCopy> copy_;
};

void RowCopy::release() {
  memory_ = Buffer();
  file_.reset();
}

SinkPtr RowCopy::sink(Index shared_bytes) {
  return std::make_shared<CopySink>(shared_from_this(), shared_bytes);
}

SourcePtr RowCopy::source() {
  return std::make_shared<CopySource>(shared_from_this());
}

template <class Action>
void RowCopy::for_each_band(const View& voxels, const Action& action) const {
  const Index row_bytes = byte_count() / box_.extent(axis_y);
  const Range rows = voxels.box.range(axis_y);
  for (Index first = rows.begin - rows.begin % band_rows_; first < rows.end; first += band_rows_) {
    Shape band = box_.shape();
    band[axis_y] = std::min(band_rows_, band[axis_y] - first);
    const Box part = voxels.box.with(
        axis_y, {std::max(first, rows.begin), std::min(first + band_rows_, rows.end)});
    Shape begin = part.begin;
    begin[axis_y] -= first;
    action(voxels.sub(part).moved_to(begin), first * row_bytes, band);
  }
}

void RowCopy::write(const View& voxels, Worker& worker) const {
  const Timer timer(worker.tally, Activity::scratch, voxels.byte_count());
  const Index size = item_size(dtype_);
  for_each_band(voxels, [&](const View& part, Index first_byte, const Shape& band) {
    if (!file_) {
      copy(part,
           View::dense(memory_.bytes().data() + first_byte, dtype_, Box::of(band)).sub(part.box));
      return;
    }
    const File& file = *file_;
    // A view of the part's own memory with the band's strides tells where the runs lie in the file.
    const View stored =
        part.restrided(part.box, View::dense(nullptr, dtype_, Box::of(band)).strides);
    const Index start = first_byte + Box::of(band).offset(part.box.begin) * size;
    for_each_run(part, stored, [&](const std::byte* from, const std::byte* to, Index count) {
      file.write(start + (to - stored.data), ConstBytes(from, count * size));
    });
  });
}

void RowCopy::read(const View& out, Worker& worker) const {
  Shape begin = out.box.begin;
  for (int axis = 0; axis < rank; ++axis) begin[axis] -= box_.begin[axis];
  for_each_band(out.moved_to(begin), [&](const View& part, Index first_byte, const Shape& band) {
    if (file_) {
      read_raw([&file = *file_](Index offset, Bytes bytes) { file.read(offset, bytes); },
               {first_byte, band}, part, worker);
      return;
    }
    const Timer timer(worker.tally, Activity::read, part.byte_count());
    copy(View::dense(memory_.bytes().data() + first_byte, dtype_, Box::of(band)).sub(part.box),
         part);
  });
}

}  // namespace voxmill
