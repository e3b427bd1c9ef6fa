#include "volume/source.h"

namespace voxmill {
namespace {

class MemoryReader final : public Reader {
 public:
  MemoryReader(const View& memory, bool swapped) : memory_(memory), swapped_(swapped) {}

  void read(const View& out, Worker& worker) override {
    const Timer timer(worker.tally, Activity::read, out.byte_count());
    copy(memory_.sub(out.box), out);
    if (!swapped_) return;
    for_each_run(out, out, [&](std::byte* run, std::byte* /*same*/, Index count) {
      swap_bytes(Bytes(run, count * item_size(out.dtype)), word_size(out.dtype));
    });
  }

 private:
  View memory_;
  bool swapped_;
};

class MemorySource final : public Source {
 public:
  MemorySource(const View& memory, bool swapped, std::shared_ptr<const void> owner)
      : Source(
            {.shape = memory.box.shape(),
             .dtype = memory.dtype,
             .raw = true,
             .memory = memory.suits_kernels() && !swapped ? std::optional(memory) : std::nullopt}),
        memory_(memory),
        swapped_(swapped),
        owner_(std::move(owner)) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<MemoryReader>(memory_, swapped_);
  }

 private:
  View memory_;
  bool swapped_;
  std::shared_ptr<const void> owner_;
};

}  // namespace

SourcePtr make_memory_source(const View& memory, bool swapped, std::shared_ptr<const void> owner) {
  return std::make_shared<MemorySource>(memory, swapped, std::move(owner));
}

}  // namespace voxmill
