#include "base/memory.h"

#include <sys/mman.h>

#include "base/error.h"

namespace voxmill {

Buffer::Buffer(Index size) {
  if (size == 0) return;
  const auto length = static_cast<std::size_t>(size);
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
  ::munmap(data, size);
}

View Scratch::Frame::take(DType dtype, const Box& box) {
  if (scratch_.remote_ == nullptr)
    return View::dense(take(box.size() * item_size(dtype)).data(), dtype, box);
  const View view = scratch_.remote_->push(dtype, box);
  ++pushed_;
  return view;
}

Bytes Scratch::Frame::take(Index size) {
  const Index start = scratch_.used_;
  scratch_.used_ += footprint(size);
  scratch_.high_water_ = std::max(scratch_.high_water_, scratch_.used_);
  if (scratch_.used_ <= std::ssize(scratch_.memory_)) return scratch_.memory_.subspan(start, size);
  return overflow_.emplace_back(footprint(size)).bytes().first(size);
}

}  // namespace voxmill
