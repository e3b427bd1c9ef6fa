#include "engine/computed/source.h"

namespace voxmill {
namespace {

class ComputedReader final : public Reader {
 public:
  explicit ComputedReader(const Computation& computation) : computation_(computation) {}

  void read(const View& out, Worker& worker) override {
    const Timer timer(worker.tally, Activity::read, out.byte_count());
    Context context(worker.lent != nullptr
                        ? *worker.lent
                        : RunOptions{.threads = 1, .memory = computation_.least_memory});
    computation_.compute(out, context);
  }

 private:
  const Computation& computation_;
};

class ComputedSource final : public Source {
 public:
  ComputedSource(const Chain& input, Computation computation)
      : Source({.shape = computation.info.shape,
                .dtype = computation.info.dtype,
                .grain = computation.grain,
                .raw = true,
                .shared_bytes = computation.least_memory,
                .computed_from_bytes = std::max<Index>(input.info().byte_count(), 1)}),
        input_(input),
        computation_(std::move(computation)) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<ComputedReader>(computation_);
  }

  StoredBox stored_box(const Box& box) const override {
    if (box.empty()) return {};
    return input_.source().stored_box(input_.input_box(computation_.input_box(box)));
  }

 private:
  Chain input_;
  Computation computation_;
};

}  // namespace

Chain computed_from(const Chain& input, Computation computation) {
  Info info = computation.info;
  return {std::make_shared<ComputedSource>(input, std::move(computation)), std::move(info)};
}

}  // namespace voxmill
