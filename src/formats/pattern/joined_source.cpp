#include "formats/pattern/joined_source.h"

#include "base/error.h"

namespace voxmill {
namespace {

class JoinedReader final : public Reader {
 public:
  explicit JoinedReader(const JoinedParts& parts) : parts_(parts) {}

  void read(const View& out, Worker& worker) override {
    const Grid places{parts_.layout.shape};
    for_each_position(places.cells(out.box), [&](const Shape& place) {
      go_to(Box::of(parts_.counts).offset(place));
      const Box whole = places.box(place);
      const View part = out.sub(intersect(whole, out.box));
      Shape within = part.box.begin;
      for (int axis = 0; axis < rank; ++axis) within[axis] -= whole.begin[axis];
      read_box(*source_, *reader_, part.moved_to(within), worker);
    });
  }

 private:
  void go_to(Index cell) {
    if (reader_ && cell == cell_) return;
    const auto found = std::ranges::lower_bound(parts_.cells, cell);
    if (found == parts_.cells.end() || *found != cell)
      fail(ErrorKind::not_found, "a plane has no file. Leave it out with `crop=`.");
    reader_.reset();
    source_.reset();
    source_ = parts_.open(found - parts_.cells.begin());
    reader_ = source_->open_reader();
    cell_ = cell;
  }

  const JoinedParts& parts_;
  Index cell_ = 0;
  SourcePtr source_;
  std::unique_ptr<Reader> reader_;
};

class JoinedSource final : public Source {
 public:
  explicit JoinedSource(JoinedParts parts) : Source(layout_of(parts)), parts_(std::move(parts)) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<JoinedReader>(parts_);
  }

 private:
  static Layout layout_of(const JoinedParts& parts) {
    Layout layout = parts.layout;
    for (int axis = 0; axis < rank; ++axis) layout.shape[axis] *= parts.counts[axis];
    check_size(layout.shape, item_size(layout.dtype));
    return layout;
  }

  JoinedParts parts_;
};

}  // namespace

void JoinedParts::add(Index cell, const Source::Layout& own) {
  if (cells.empty()) layout = {.shape = own.shape, .dtype = own.dtype, .raw = true};
  cells.push_back(cell);
  // A raw part reads any box cheaply, so only the others decide the grain.
  if (layout.raw && !own.raw) layout.grain = ones;
  for (int axis = 0; axis < rank && (layout.raw || !own.raw); ++axis)
    layout.grain[axis] = std::max(layout.grain[axis], std::min(own.grain[axis], own.shape[axis]));
  layout.raw = layout.raw && own.raw;
  layout.needs.scratch = std::max(layout.needs.scratch, own.needs.scratch);
  layout.needs.heap = std::max(layout.needs.heap, own.needs.heap);
  layout.shared_bytes = std::max(layout.shared_bytes, own.shared_bytes);
}

Box JoinedParts::box_of(Index cell) const {
  return Grid{layout.shape}.box(Box::of(counts).position(cell));
}

SourcePtr make_joined_source(JoinedParts parts) {
  return std::make_shared<JoinedSource>(std::move(parts));
}

}  // namespace voxmill
