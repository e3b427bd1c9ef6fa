#include "tasks/tomography/parts/blank_frames.h"

#include <atomic>

#include "base/error.h"
#include "tasks/tomography/parts/runs.h"

namespace voxmill::tomography {
namespace {

Shape band_shape(const Source::Layout& layout) {
  const Index width = std::clamp<Index>(layout.shape[axis_x], 1, 64 * kibibyte);
  const Index rows = std::min(mebibyte / (width * item_size(layout.dtype)), layout.shape[axis_y]);
  return {1, 1, 1, std::max<Index>(rows, 1), width};
}

/// Whether frame `z` is all zeros. It starts with the band in the middle, where the beam is, and
/// unless `whole` it reads no other.
bool reads_as_zeros(const Source& source, Reader& reader, Index z, bool whole, Worker& worker) {
  const Source::Layout& layout = source.layout();
  const Box plane = Box::of(layout.shape).with(axis_z, {z, z + 1});
  const Grid bands{band_shape(layout)};
  const Shape counts = bands.cells(plane).shape();
  const Index count = product(counts);
  const Buffer buffer(product(bands.cell) * item_size(layout.dtype));
  for (Index i = 0; i < (whole ? count : 1); ++i) {
    const Index band = (count / 2 + i) % count;
    const Box box =
        intersect(bands.box({0, 0, z, band / counts[axis_x], band % counts[axis_x]}), plane);
    const View view = View::dense(buffer.bytes().data(), layout.dtype, box);
    read_box(source, reader, view, worker);
    if (!is_filled(view, Voxel{})) return false;
  }
  return true;
}

class BlankRefusingSource final : public Source {
 public:
  BlankRefusingSource(SourcePtr frames, std::vector<Index> numbers, BlankRefusal refusal)
      : Source(layout_of(frames->layout())),
        frames_(std::move(frames)),
        numbers_(std::move(numbers)),
        refusal_(std::move(refusal)),
        has_data_(numbers_.size()) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<CheckingReader>(*this);
  }

  StoredBox stored_box(const Box& box) const override { return frames_->stored_box(box); }

 private:
  class CheckingReader final : public Reader {
   public:
    explicit CheckingReader(const BlankRefusingSource& source)
        : source_(source), reader_(source.frames_->open_reader()) {}

    void read(const View& out, Worker& worker) override {
      reader_->read(out, worker);
      for (Index z = out.box.begin[axis_z]; z < out.box.end[axis_z]; ++z) {
        if (source_.numbers_[z] < 0 || source_.has_data_[z]) continue;
        if (is_filled(out.sub(out.box.with(axis_z, {z, z + 1})), Voxel{}) &&
            reads_as_zeros(*source_.frames_, *reader_, z, true, worker))
          refuse(z, worker);
        source_.has_data_[z] = true;
      }
    }

   private:
    [[noreturn]] void refuse(Index z, Worker& worker) {
      const std::vector<Index>& numbers = source_.numbers_;
      const auto joins = [&](Index at, Index step) {
        const Index next = at + step;
        if (next < 0 || next >= std::ssize(numbers) || numbers[next] < 0 ||
            numbers[next] != numbers[at] + step)
          return false;
        try {
          source_.require(Box::of(source_.layout().shape).with(axis_z, {next, next + 1}));
          return reads_as_zeros(*source_.frames_, *reader_, next, false, worker);
        } catch (const Error& error) {
          if (!is_fault_of_input(error)) throw;
          return false;
        }
      };
      Index first = z;
      Index last = z;
      while (joins(first, -1)) --first;
      while (joins(last, 1)) ++last;
      throw_refusal(ErrorKind::corrupt,
                    source_.refusal_({numbers.begin() + first, numbers.begin() + last + 1}));
    }

    const BlankRefusingSource& source_;
    std::unique_ptr<Reader> reader_;
  };

  static Layout layout_of(Layout layout) {
    layout.memory.reset();
    layout.needs.heap += product(band_shape(layout)) * item_size(layout.dtype);
    return layout;
  }

  SourcePtr frames_;
  std::vector<Index> numbers_;
  BlankRefusal refusal_;
  /// Marks the frames that are known not to be blank, so that one with blank margins is not
  /// searched again for each of its parts.
  mutable std::vector<std::atomic<bool>> has_data_;
};

}  // namespace

bool is_blank(const Source& source, Index z) {
  Worker worker;
  return reads_as_zeros(source, *source.open_reader(), z, true, worker);
}

SourcePtr refusing_blanks(SourcePtr frames, std::vector<Index> numbers, BlankRefusal refusal) {
  return std::make_shared<BlankRefusingSource>(std::move(frames), std::move(numbers),
                                               std::move(refusal));
}

}  // namespace voxmill::tomography
