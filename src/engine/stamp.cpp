#include "engine/stamp.h"

#include <atomic>

#include "base/fingerprint.h"
#include "base/text.h"
#include "engine/parallel.h"
#include "volume/chunk_files.h"

namespace voxmill {
namespace {

constexpr int stamp_requests_in_flight = 32;

std::string stamp_versions(const ChunkFiles& files, const Box& box, int threads) {
  const Box positions = files.file_grid().cells(box);
  // A sum does not depend on the order in which the threads come.
  std::atomic<std::uint64_t> sum = 0;
  const auto add = [&](Index i, int /*thread*/) {
    const Shape file = positions.position(i);
    sum += std::stoull(digest(fmt::format("{} {}", files.version(file), file)), nullptr, 16);
  };
  for_each_in_parallel(box.empty() ? 0 : positions.size(), threads, add);
  return digest(fmt::format("{} {}", files.coding(), sum.load()));
}

}  // namespace

std::string stamp_box(const Source& source, const Box& box, int threads,
                      const std::function<void()>& reading) {
  const StoredBox stored = source.stored_box(box);
  if (stored.files != nullptr && source.layout().is_distant) {
    const auto remembering = stored.files->remember_versions();
    if (reading) reading();
    return stamp_versions(*stored.files, stored.box, stamp_requests_in_flight);
  }
  std::string stamp =
      stored.files != nullptr ? stamp_versions(*stored.files, stored.box, threads) : "";
  if (reading) reading();
  return stamp;
}

}  // namespace voxmill
