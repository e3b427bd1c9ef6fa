#include "engine/window.h"

#include "base/error.h"
#include "engine/planner.h"
#include "engine/work.h"

namespace voxmill {
namespace {

Pass window_pass(const Chain& volume, const View& out, std::string_view task) {
  if (out.dtype != volume.info().dtype ||
      intersect(out.box, Box::of(volume.info().shape)) != out.box)
    fail(ErrorKind::mismatch, "a window must lie within its volume, and have the same dtype.");
  return {volume.then(make_slice(volume.info(), out.box)),
          {{out.box.shape(), ones, make_memory_sink(out.moved_to({}))}},
          {},
          std::string(task)};
}

}  // namespace

void read_window(const Chain& volume, const View& out, Context& context, std::string_view name,
                 std::string_view task) {
  if (!out.box.empty()) Work({window_pass(volume, out, task)}, context, name).run();
}

Index window_budget(const Chain& volume, const Context& context) {
  // A read takes most memory if kernels cannot write to the window themselves.
  const View unaligned{nullptr, volume.info().dtype, Box::of(volume.info().shape), {3, 3, 3, 3, 3}};
  const Index least =
      least_memory(window_pass(volume, unaligned, {}), quiet_context(context, context.memory()));
  // The rest lets more threads work, and covers boxes that straddle grains in other ways.
  Index bytes = 4 * mebibyte;
  while (bytes < least) bytes += bytes / 4;
  return bytes + 2 * mebibyte + volume.held().bytes;
}

Context quiet_context(const Context& context, Index memory, int threads) {
  return Context({.threads = threads > 0 ? threads : context.threads(), .memory = memory});
}

}  // namespace voxmill
