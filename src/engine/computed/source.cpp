#include "engine/computed/source.h"

#include <bit>

namespace voxmill {
namespace {

class ComputedReader final : public Reader {
 public:
  ComputedReader(const ComputedSource& source, Index kept_bytes)
      : source_(source), kept_bytes_(kept_bytes), compute_(source.computation().compute) {
    if (const auto& from_rows = source.computation().from_rows)
      compute_ = from_rows->start(source.input());
  }

  void read(const View& out, Worker& worker) override {
    const Source::Layout& layout = source_.layout();
    RunOptions options = worker.lent != nullptr
                             ? *worker.lent
                             : RunOptions{.threads = 1, .memory = layout.shared_bytes};
    // The outer pass has counted what the input's steps hold, and the inner ones will again.
    options.memory += layout.held.bytes - kept_bytes_;
    Context context(std::move(options));
    context.hold(layout.held);
    compute_(out, context);
    context.release_notes();
    Tally inner = context.tally();
    inner[Activity::write] = {};  // It went to memory, and is no part of the output.
    worker.tally.add(inner);
  }

 private:
  const ComputedSource& source_;
  Index kept_bytes_;
  Compute compute_;
};

Source::Layout computed_layout(const Chain& input, const Computation& computation, Index kept) {
  // Making a plane from rows costs several times as much as decoding it, however few the rows are.
  const Index least_work = computation.from_rows ? 4 * computation.info.byte_count() : 1;
  return {.shape = computation.info.shape,
          .dtype = computation.info.dtype,
          .grain = computation.grain,
          .raw = true,
          .shared_bytes = std::max<Index>(computation.least_memory - input.held().bytes, 1) + kept,
          .computed_from_bytes = std::max(input.info().byte_count(), least_work),
          .makes_whole_planes = computation.makes_whole_planes || computation.from_rows,
          .held = input.held()};
}

}  // namespace

ComputedSource::ComputedSource(const Chain& input, Computation computation, Index kept_bytes)
    : Source(computed_layout(input, computation, kept_bytes)),
      input_(input),
      computation_(std::move(computation)),
      kept_bytes_(kept_bytes) {}

std::unique_ptr<Reader> ComputedSource::open_reader() const {
  return std::make_unique<ComputedReader>(*this, kept_bytes_);
}

StoredBox ComputedSource::stored_box(const Box& box) const {
  return box.empty() ? StoredBox{} : input_.source().stored_box(source_box(box));
}

Chain computed_from(const Chain& input, Computation computation) {
  Info info = computation.info;
  return {std::make_shared<ComputedSource>(input, std::move(computation)), std::move(info)};
}

Index most_whole_planes(Index plane_bytes) {
  // With their pyramid, they leave two thirds of a gibibyte to the computation.
  const Index planes = std::max<Index>(256 * mebibyte / plane_bytes, 1);
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(planes)));
}

}  // namespace voxmill
