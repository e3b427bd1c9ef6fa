#include <mutex>

#include "base/process/per_process.h"
#include "base/process/waiting.h"
#include "volume/raw.h"

namespace voxmill {
namespace {

Source::Layout callback_layout(const VoxelCallback& callback) {
  return {.shape = callback.shape,
          .dtype = callback.dtype,
          .grain = callback.grain.value_or(raw_grain(callback.shape, callback.dtype)),
          .raw = !callback.grain,
          .needs = {.heap = callback.is_thread_safe ? callback.memory : 0},
          .shared_bytes = callback.is_thread_safe ? 0 : callback.memory};
}

class CallbackSource final : public Source {
 public:
  explicit CallbackSource(VoxelCallback callback)
      : Source(callback_layout(callback)), callback_(std::move(callback)) {}

  std::unique_ptr<Reader> open_reader() const override { return std::make_unique<Caller>(*this); }

 private:
  class Caller final : public Reader {
   public:
    explicit Caller(const CallbackSource& source) : source_(source) {}

    void read(const View& out, Worker& worker) override {
      std::unique_lock turn(source_.mutex_.get(), std::defer_lock);
      if (!source_.callback_.is_thread_safe) {
        const Waiting waiting;
        turn.lock();
      }
      const Timer timer(worker.tally, Activity::read, out.byte_count());
      if (!source_.layout().raw) ++worker.tally.decodes;
      source_.callback_.read(out);
    }

   private:
    const CallbackSource& source_;
  };

  VoxelCallback callback_;
  PerProcess<std::mutex> mutex_;
};

}  // namespace

SourcePtr make_callback_source(VoxelCallback callback) {
  return std::make_shared<CallbackSource>(std::move(callback));
}

}  // namespace voxmill
