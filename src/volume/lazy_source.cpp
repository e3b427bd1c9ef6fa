#include "volume/lazy_source.h"

#include "base/error.h"

namespace voxmill {

SourcePtr make_lazy_source(LazyArray array) {
  const Index count = std::ssize(array.shape);
  if (count < 1 || count > rank)
    fail(ErrorKind::mismatch, "a volume has 1 to {} axes, but the array has {}.", rank, count);
  if (!array.read) fail(ErrorKind::invalid_argument, "the lazy array has no function to read it.");
  if (array.memory < 0 || array.memory > Index{1} << 48)
    fail(ErrorKind::invalid_argument, "a lazy array cannot need {} bytes of memory.", array.memory);
  const Index first = rank - count;
  VoxelCallback callback{ones, array.dtype, {}, array.memory, array.is_thread_safe};
  std::ranges::copy(array.shape, callback.shape.begin() + first);
  check_size(callback.shape, item_size(array.dtype));
  if (!array.chunks.empty()) {
    if (std::ssize(array.chunks) != count || std::ranges::min(array.chunks) < 1)
      fail(ErrorKind::invalid_argument, "the chunks must be {} positive lengths, not ({}).", count,
           fmt::join(array.chunks, ", "));
    Shape& grain = callback.grain.emplace(ones);
    for (Index i = 0; i < count; ++i)
      grain.at(first + i) = std::min(array.chunks[i], std::max<Index>(array.shape[i], 1));
  }
  callback.read = [read = std::move(array.read), first](const View& out) {
    const auto listed = [&](const Shape& all) {
      return std::vector(all.begin() + first, all.end());
    };
    read(listed(out.box.begin),
         {out.data, out.dtype, listed(out.box.shape()), listed(out.strides)});
  };
  return make_callback_source(std::move(callback));
}

}  // namespace voxmill
