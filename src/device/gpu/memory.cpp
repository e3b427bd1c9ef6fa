#include "device/gpu/memory.h"

#include "base/error.h"
#include "device/gpu/gpu.h"

namespace voxmill::gpu {
namespace {

std::byte* take_addresses(Index size) {
  static std::atomic<Index> next = Index{1} << 62;
  return std::bit_cast<std::byte*>(next.fetch_add(round_up(size + 1, 256)));
}

Handle allocate(const Gpu& gpu, Index size) {
  return naming(fmt::format("device '{}'", gpu.facts().name), [&] {
    try {
      return gpu.runtime().allocate(size);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::memory) throw;
      fail(ErrorKind::memory, "there is no room for {} more. Free some, or pass `device=cpu`.",
           format_bytes(size));
    }
  });
}

}  // namespace

Memory::Memory(const Gpu& gpu, Index size) : Memory(gpu, allocate(gpu, size), {0, size}) {
  owned_ = true;
  gpu.allocated += size;
}

Memory::Memory(const Gpu& gpu, Handle handle, Range bytes)
    : gpu_(gpu), handle_(handle), bytes_(bytes), address_(take_addresses(bytes.size())) {}

Memory::~Memory() {
  if (!owned_ || has_inherited_drivers()) return;
  gpu_.runtime().release(handle_);
  gpu_.allocated -= size();
}

View Memory::dense(DType dtype, const Box& box) const {
  View view = View::dense(address_, dtype, box);
  view.home = this;
  return view;
}

const Accelerator& Memory::device() const {
  return gpu_;
}

void Memory::copy(const View& from, const View& to) const {
  gpu_.copy(from, to);
}

}  // namespace voxmill::gpu
