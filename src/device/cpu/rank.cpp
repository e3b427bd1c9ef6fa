// Takes the mode or the median of blocks. Both only pick among the values, so they work on sort
// keys.

#include "base/sort_key.h"
#include "device/cpu/kernels.h"

namespace voxmill::cpu {
namespace {

/// Returns the most frequent key. Among equally frequent keys the least wins.
template <class Key>
Key mode_of(std::span<Key> keys) {
  // Labels are mostly constant, and a key that fills over half the block needs no sorting.
  if (2 * std::ranges::count(keys, keys[0]) > std::ssize(keys)) return keys[0];
  std::ranges::sort(keys);
  Key best = keys[0];
  std::size_t best_run = 0;
  for (std::size_t start = 0, end = 0; start < keys.size(); start = end) {
    while (end < keys.size() && keys[end] == keys[start]) ++end;
    if (end - start > best_run) {
      best = keys[start];
      best_run = end - start;
    }
  }
  return best;
}

template <class Key>
Key lower_median_of(std::span<Key> keys) {
  const auto middle = keys.begin() + (std::ssize(keys) - 1) / 2;
  std::nth_element(keys.begin(), middle, keys.end());
  return *middle;
}

template <class T, bool Mode>
void pick(const RowBlocks& blocks) {
  auto* const keys = reinterpret_cast<SortKey<T>*>(blocks.work);
  T* const out = reinterpret_cast<T*>(blocks.out);
  for (Index j = 0; j < blocks.count; ++j) {
    const Index begin = j * blocks.factor;
    const Index end = std::min(begin + blocks.factor, blocks.width);
    std::size_t size = 0;
    for (const std::byte* const row : blocks.rows) {
      for (Index i = begin; i < end; ++i) keys[size++] = to_key(reinterpret_cast<const T*>(row)[i]);
    }
    const std::span block(keys, size);
    out[j] = from_key<T>(Mode ? mode_of(block) : lower_median_of(block));
  }
}

}  // namespace

ReduceKernel find_rank(DType dtype, BlockMethod method) {
  return visit_real(dtype, [method]<class T>(T) -> ReduceKernel {
    return method == BlockMethod::mode ? &pick<T, true> : &pick<T, false>;
  });
}

}  // namespace voxmill::cpu
