#include "store/flusher.h"

#include <condition_variable>

#include "base/bytes.h"

namespace voxmill {
namespace {

void flush_until(const std::stop_token& stop, const Path& path) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  const auto pause = [start] {
    return std::chrono::milliseconds(20) + (Clock::now() - start) / 50;
  };
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  try {
    const File file = File::create(path);
    while (!stopped.wait_for(lock, stop, pause(), [&] { return stop.stop_requested(); })) {
      file.write(0, bytes_of("."));
      file.sync();
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // This is only for speed. What is wrong with the disk will stop the output's own writes.
  }
}

}  // namespace

Flusher::Flusher(const Path& path) : thread_(&flush_until, path) {}

}  // namespace voxmill
