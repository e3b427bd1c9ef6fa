#include "base/memory.h"

#include <sys/mman.h>

#include <cstring>
#include <new>

#include "base/error.h"

namespace voxmill {
namespace {

// AddressSanitizer sees where memory ends only on the heap. Under it, buffers up to this size are
// from there, and each piece of a Scratch is a buffer of its own.
#ifdef VOXMILL_ADDRESS_SANITIZER
constexpr std::size_t most_on_heap = 16 * mebibyte;
#else
constexpr std::size_t most_on_heap = 0;
#endif
constexpr std::align_val_t heap_alignment{64};

}  // namespace

Buffer::Buffer(Index size) {
  if (size == 0) return;
  const auto length = static_cast<std::size_t>(size);
  if (length <= most_on_heap) {
    data_ = {static_cast<std::byte*>(::operator new(length, heap_alignment)), Unmap{length}};
    std::memset(data_.get(), 0, length);
    return;
  }
  void* const data =
      ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    fail(ErrorKind::memory, "the system refused {} of memory. Set a lower memory budget.",
         format_bytes(size));
  }
#ifdef MADV_HUGEPAGE
  ::madvise(data, length, MADV_HUGEPAGE);
#endif
  data_ = {static_cast<std::byte*>(data), Unmap{length}};
}

void Buffer::Unmap::operator()(std::byte* data) const {
  if (size <= most_on_heap) {
    ::operator delete(data, heap_alignment);
  } else {
    ::munmap(data, size);
  }
}

View Scratch::Frame::take(DType dtype, const Box& box) {
  if (scratch_.device_stack_ == nullptr)
    return View::dense(take(box.size() * item_size(dtype)).data(), dtype, box);
  const View view = scratch_.device_stack_->push(dtype, box);
  ++pushed_;
  return view;
}

Bytes Scratch::Frame::take(Index size) {
  const Index start = scratch_.used_;
  scratch_.used_ += footprint(size);
  scratch_.high_water_ = std::max(scratch_.high_water_, scratch_.used_);
  if (most_on_heap == 0 && scratch_.used_ <= std::ssize(scratch_.memory_))
    return scratch_.memory_.subspan(start, size);
  return overflow_.emplace_back(footprint(size)).bytes().first(size);
}

}  // namespace voxmill
