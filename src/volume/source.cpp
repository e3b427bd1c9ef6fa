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

 private:
  static Layout permuted_layout(Layout layout, const Order& order) {
    layout.shape = permute(layout.shape, order);
    layout.grain = permute(layout.grain, order);
    if (layout.memory) layout.memory = layout.memory->permuted(order);
    if (layout.memory && !layout.memory->has_rows()) layout.memory.reset();
    return layout;
  }

  SourcePtr stored_;
  Order to_stored_;
};

}  // namespace

SourcePtr permuted(SourcePtr source, const Order& order) {
  if (std::ranges::is_sorted(order)) return source;
  return std::make_shared<PermutedSource>(std::move(source), order);
}

}  // namespace voxmill
