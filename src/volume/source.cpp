#include "volume/source.h"

namespace voxmill {
namespace {

class PermutedReader final : public Reader {
 public:
  PermutedReader(std::unique_ptr<Reader> stored, const Order& to_stored)
      : stored_(std::move(stored)), to_stored_(to_stored) {}

  void read(const View& out, Worker& worker) override {
    stored_->read(out.permuted(to_stored_), worker);
  }

 private:
  std::unique_ptr<Reader> stored_;
  Order to_stored_;
};

class PermutedSource final : public Source {
 public:
  PermutedSource(SourcePtr stored, const Order& order)
      : Source(permuted_layout(stored->layout(), order)),
        stored_(std::move(stored)),
        to_stored_(inverse(order)) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<PermutedReader>(stored_->open_reader(), to_stored_);
  }

  StoredBox stored_box(const Box& box) const override {
    return stored_->stored_box(permute(box, to_stored_));
  }

 private:
  static Layout permuted_layout(Layout layout, const Order& order) {
    layout.shape = permute(layout.shape, order);
    layout.grain = permute(layout.grain, order);
    if (layout.memory) layout.memory = layout.memory->permuted(order);
    if (layout.memory && !layout.memory->suits_kernels()) layout.memory.reset();
    for (Gap& gap : layout.gaps) gap.box = permute(gap.box, order);
    return layout;
  }

  SourcePtr stored_;
  Order to_stored_;
};

}  // namespace

void Source::require(const Box& box) const {
  for (const Gap& gap : layout_.gaps) {
    if (!intersect(gap.box, box).empty())
      throw Error(ErrorKind::not_found, "missing_planes", gap.cause, {});
  }
}

void read_box(const Source& source, Reader& reader, const View& out, Worker& worker) {
  if (source.layout().raw) {
    reader.read(out, worker);
    return;
  }
  const Grid grains{source.layout().grain};
  for_each_position(grains.cells(out.box), [&](const Shape& index) {
    reader.read(out.sub(intersect(grains.box(index), out.box)), worker);
  });
}

SourcePtr permuted(SourcePtr source, const Order& order) {
  if (std::ranges::is_sorted(order)) return source;
  return std::make_shared<PermutedSource>(std::move(source), order);
}

}  // namespace voxmill
