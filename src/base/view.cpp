#include "base/view.h"

#include <cstring>

namespace voxmill {
namespace {

void copy_scattered(const View& from, const View& to) {
  const Index count = from.box.extent(axis_x);
  const Index from_step = from.strides[axis_x];
  const Index to_step = to.strides[axis_x];
  const View source = from.moved_to({});
  const View target = to.moved_to({});
  with_item_size(item_size(from.dtype), [&](auto size) {
    for_each_position(source.box.with(axis_x, {0, 1}), [&](const Shape& row) {
      const std::byte* in = source.at(row);
      std::byte* out = target.at(row);
      for (Index left = count; left > 0; --left, in += from_step, out += to_step) {
        std::memcpy(out, in, size);
      }
    });
  });
}

constexpr Index line = 64;

/// The rows of a chunk in a tile are too short for a call each, and too far apart for the processor
/// to fetch ahead by itself.
void copy_short_rows(const View& from, const View& to, Index row) {
  const View source = from.moved_to({});
  const View target = to.moved_to({});
  for_each_position(source.box.with(axis_y, {0, 1}).with(axis_x, {0, 1}), [&](const Shape& plane) {
    constexpr Index ahead = 24;
    const Index height = source.box.extent(axis_y);
    const Index in_step = source.strides[axis_y];
    const Index out_step = target.strides[axis_y];
    const std::byte* in = source.at(plane);
    std::byte* out = target.at(plane);
    for (Index y = 0; y < height; ++y, in += in_step, out += out_step) {
      const Index planes = y + ahead < height ? 0 : 1;
      const Index rows = ahead - planes * height;
      const std::byte* const next_in = in + rows * in_step + planes * source.strides[axis_z];
      const std::byte* const next_out = out + rows * out_step + planes * target.strides[axis_z];
      for (Index at = 0; at < row; at += line) {
        __builtin_prefetch(next_in + at);
        __builtin_prefetch(next_out + at, 1);
        std::memcpy(out + at, in + at, line);
      }
    }
  });
}

template <class Word, class Swap>
void swap_words(Bytes bytes, const Swap& swap) {
  for (std::size_t at = 0; at + sizeof(Word) <= bytes.size(); at += sizeof(Word)) {
    Word word{};
    std::memcpy(&word, &bytes[at], sizeof(Word));
    word = swap(word);
    std::memcpy(&bytes[at], &word, sizeof(Word));
  }
}

}  // namespace

View View::dense(std::byte* data, DType dtype, const Box& box) {
  View view{data, dtype, box, {}};
  Index stride = item_size(dtype);
  for (int axis = rank - 1; axis >= 0; --axis) {
    view.strides[axis] = stride;
    stride *= box.extent(axis);
  }
  return view;
}

View View::moved_to(const Shape& begin) const {
  return restrided(Grid{box.shape(), begin}.box({}), strides);
}

View View::every(const Shape& steps, const Box& picked) const {
  View view = restrided(picked, strides);
  for (int axis = 0; axis < rank; ++axis) {
    if (picked.extent(axis) > 1) view.strides[axis] *= steps[axis];
  }
  return view;
}

View View::permuted(const Order& order) const {
  return restrided(permute(box, order), permute(strides, order));
}

bool View::is_dense() const {
  return first_dense_axis(*this) == 0;
}

bool View::suits_kernels() const {
  if (home != nullptr) return true;
  auto bits = static_cast<Index>(reinterpret_cast<std::uintptr_t>(data) % 16);
  for (const Index stride : strides) bits |= stride;
  return has_rows() && bits % word_size(dtype) == 0;
}

int first_dense_axis(const View& view) {
  Index stride = item_size(view.dtype);
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (view.box.extent(axis) > 1 && view.strides[axis] != stride) return axis + 1;
    stride *= view.box.extent(axis);
  }
  return 0;
}

void copy(const View& from, const View& to) {
  if (from.box.empty()) return;
  if (const OffHostMemory* const home = to.home != nullptr ? to.home : from.home) {
    home->copy(from, to);
    return;
  }
  if (!from.has_rows() || !to.has_rows()) {
    copy_scattered(from, to);
    return;
  }
  const Index size = item_size(from.dtype);
  const Index row = from.box.extent(axis_x) * size;
  const bool has_gaps = from.strides[axis_y] != row || to.strides[axis_y] != row;
  if (has_gaps && row % line == 0 && row <= 8 * line) {
    copy_short_rows(from, to, row);
    return;
  }
  for_each_run(from, to, [size](const std::byte* in, std::byte* out, Index count) {
    std::memcpy(out, in, count * size);
  });
}

void fill(const View& view, const Voxel& value) {
  const bool zero = value == Voxel{};
  with_item_size(item_size(view.dtype), [&](auto size) {
    for_each_run(view, view, [&](std::byte* run, std::byte* /*same*/, Index count) {
      if (zero) {
        std::memset(run, 0, count * size);
      } else {
        for (Index i = 0; i < count; ++i) std::memcpy(run + i * size, value.data(), size);
      }
    });
  });
}

bool is_filled(const View& view, const Voxel& value) {
  const Index size = item_size(view.dtype);
  if (view.box.empty()) return true;
  if (std::memcmp(view.data, value.data(), size) != 0) return false;
  bool filled = true;
  for_each_run(view, view, [&](const std::byte* run, const std::byte* /*same*/, Index count) {
    // A run that equals itself shifted by one voxel is constant.
    filled = filled && std::memcmp(run, value.data(), size) == 0 &&
             std::memcmp(run, run + size, (count - 1) * size) == 0;
  });
  return filled;
}

void swap_bytes(Bytes bytes, Index word_size) {
  if (word_size == 2) swap_words<std::uint16_t>(bytes, [](auto w) { return __builtin_bswap16(w); });
  if (word_size == 4) swap_words<std::uint32_t>(bytes, [](auto w) { return __builtin_bswap32(w); });
  if (word_size == 8) swap_words<std::uint64_t>(bytes, [](auto w) { return __builtin_bswap64(w); });
}

}  // namespace voxmill
