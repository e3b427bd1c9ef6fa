#include <cstring>

#include "base/error.h"
#include "formats/tiff/stack.h"
#include "volume/raw.h"

namespace voxmill {
namespace {

/// Samples of fewer bits than their type are packed from the top bit on, each row from a new byte.
void unpack(ConstBytes packed, int bits, const View& out, Index row_samples) {
  const Index row_bytes = ceil_div(row_samples * bits, 8);
  const Index size = item_size(out.dtype);
  std::byte* to = out.data;
  for (Index row = 0; row < out.box.size() / row_samples; ++row) {
    const std::byte* from = &packed[row * row_bytes];
    std::uint32_t window = 0;
    int held = 0;
    for (Index i = 0; i < row_samples; ++i, to += size) {
      for (; held < bits; held += 8)
        window = (window << 8U) | std::to_integer<std::uint32_t>(*from++);
      held -= bits;
      const std::uint32_t value = (window >> held) & ((1U << bits) - 1);
      std::memcpy(to, &value, size);
    }
  }
}

/// Within a page the last three axes are (sample, y, x), or (y, x, sample) if interleaved.
class TiffReader final : public Reader {
 public:
  TiffReader(const TiffStack& stack, const TiffAxes& axes, bool counts_decodes)
      : stack_(stack), axes_(axes), counts_decodes_(counts_decodes) {}

  void read(const View& out, Worker& worker) override {
    if (counts_decodes_) ++worker.tally.decodes;
    const int y = axes_.y_axis;
    const Index samples = stack_.format.samples;
    Shape page_box = ones;
    page_box[y] = axes_.shape[y];
    page_box[y + 1] = axes_.shape[y + 1];
    if (axes_.sample_axis >= 0) page_box[axes_.sample_axis] = samples;
    const Grid pages{page_box};
    for_each_position(pages.cells(out.box), [&](const Shape& index) {
      Index page = 0;
      for (int axis = 0; axis < rank; ++axis) page += index[axis] * axes_.stride[axis];
      const Box whole = pages.box(index);
      const View part = out.sub(intersect(whole, out.box));
      Shape within = part.box.begin;
      for (int axis = 0; axis < rank; ++axis) within[axis] -= whole.begin[axis];
      read_page(stack_.pages[page], page_box, part.moved_to(within), worker);
    });
  }

 private:
  void read_page(const TiffPage& page, const Shape& shape, const View& out, Worker& worker) {
    if (page.is_missing())
      fail(ErrorKind::not_found, "a plane was never written. Leave it out with `crop=`.");
    if (page.file != open_file_) {
      plain_.reset();
      tiff_.reset();
      open_file_ = page.file;
    }
    if (page.raw_offset >= 0) {
      const File& file = plain_ ? *plain_ : plain_.emplace(File::open(stack_.files[page.file]));
      read_raw([&file](Index offset, Bytes bytes) { file.read(offset, bytes); },
               {page.raw_offset, shape, page.swapped}, out, worker);
      return;
    }
    const Timer timer(worker.tally, Activity::decode, out.byte_count());
    TiffFile& file = tiff_ ? *tiff_ : tiff_.emplace(stack_.files[page.file], page.directory);
    file.go_to(page.directory);
    const Segments size = file.segment_size();
    Grid segments;
    segments.cell[axes_.y_axis] = size.height;
    segments.cell[axes_.y_axis + 1] = size.width;
    if (stack_.format.interleaved) segments.cell[rank - 1] = stack_.format.samples;
    for_each_position(segments.cells(out.box), [&](const Shape& index) {
      const Box box = segments.box(index);
      // The last strip is short.
      const Index end = std::min(box.end[axes_.y_axis], stack_.format.height);
      decode(file, box.with(axes_.y_axis, {box.begin[axes_.y_axis], end}),
             out.sub(intersect(box, out.box)), worker.scratch);
    });
  }

  void decode(TiffFile& file, const Box& box, const View& out, Scratch& scratch) const {
    const PageFormat& format = stack_.format;
    const int y = axes_.y_axis;
    Scratch::Frame frame(scratch);
    const bool direct = box == out.box && out.is_dense() && out.suits_kernels();
    const View segment = direct ? out : frame.take(format.dtype, box);
    const Index row_samples = box.size() / box.extent(y);
    const bool packed = format.bits != 8 * item_size(format.dtype);
    const Bytes decoded = packed
                              ? frame.take(ceil_div(row_samples * format.bits, 8) * box.extent(y))
                              : segment.bytes();
    file.decode(box.begin[y + 1], box.begin[y], format.interleaved ? 0 : box.begin[y - 1], decoded);
    if (packed) unpack(decoded, format.bits, segment, row_samples);
    if (!direct) copy(segment.sub(out.box), out);
  }

  const TiffStack& stack_;
  const TiffAxes& axes_;
  bool counts_decodes_;
  std::int32_t open_file_ = -1;
  std::optional<File> plain_;
  std::optional<TiffFile> tiff_;
};

class TiffSource final : public Source {
 public:
  TiffSource(TiffStack stack, const TiffAxes& axes)
      : Source(layout_of(stack, axes)), stack_(std::move(stack)), axes_(axes) {
    stack_.tags = {};  // A pattern keeps a source for each of thousands of files.
  }

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<TiffReader>(stack_, axes_, !layout().raw);
  }

 private:
  static Layout layout_of(const TiffStack& stack, const TiffAxes& axes) {
    const PageFormat& format = stack.format;
    Layout layout{axes.shape, format.dtype};
    layout.gaps = axes.gaps;
    layout.raw = std::ranges::all_of(stack.pages, [](const TiffPage& page) {
      return page.raw_offset >= 0 || page.is_missing();
    });
    layout.grain[axes.y_axis] = layout.raw ? format.height : stack.segments.height;
    layout.grain[axes.y_axis + 1] = layout.raw ? format.width : stack.segments.width;
    if (format.interleaved) layout.grain[rank - 1] = format.samples;
    check_size(layout.grain, item_size(format.dtype));
    layout.needs = raw_needs;
    if (layout.raw) {
      layout.grain = raw_grain(layout.grain, format.dtype);
      return layout;
    }
    const Index bytes = product(layout.grain) * item_size(format.dtype);
    const Index copies = format.bits != 8 * item_size(format.dtype) ? 2 : 1;
    layout.needs.scratch = std::max(raw_needs.scratch, copies * Scratch::footprint(bytes));
    // libtiff holds the stored strip, the page's tables, a record of each page that it has seen,
    // and the decoder.
    layout.needs.heap = stack.segments.most_stored_bytes + 32 * (format.plane_bytes() / bytes) +
                        128 * std::ssize(stack.pages) + stack.tags.description_bytes +
                        stack.segments.decoder_copies * bytes + 512 * kibibyte;
    return layout;
  }

  TiffStack stack_;
  TiffAxes axes_;
};

}  // namespace

SourcePtr make_tiff_source(TiffStack stack, const TiffAxes& axes) {
  return std::make_shared<TiffSource>(std::move(stack), axes);
}

}  // namespace voxmill
