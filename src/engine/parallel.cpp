#include "engine/parallel.h"

#include <atomic>
#include <mutex>

namespace voxmill {

void for_each_in_parallel(Index count, int threads, const std::function<void(Index, int)>& work,
                          const std::function<void(Index)>& report) {
  std::atomic<Index> next = 0;
  std::atomic<Index> done = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  Context::parallel(static_cast<int>(std::clamp<Index>(count, 1, threads)), [&](int thread) {
    try {
      for (Index i = next++; i < count; i = next++) {
        if (thread == 0 && report) report(done);
        work(i, thread);
        ++done;
      }
    } catch (...) {
      next = count;
      const std::scoped_lock lock(mutex);
      if (!failure) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace voxmill
