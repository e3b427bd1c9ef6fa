#include "device/gpu/lane.h"

#include <chrono>

#include "base/error.h"
#include "device/gpu/gpu.h"

namespace voxmill::gpu {
namespace {

/// Cuts a view into boxes of at most `bytes`, each of which is one run of a dense array like
/// `view`.
Grid runs_of(const View& view, Index bytes) {
  Grid grid{ones, view.box.begin};
  Index room = bytes / item_size(view.dtype);
  for (int axis = rank - 1; axis >= 0 && room > 0; --axis) {
    grid.cell[axis] = std::min(view.box.extent(axis), room);
    room /= view.box.extent(axis);
  }
  return grid;
}

}  // namespace

void Arguments::add(const View& view) {
  struct Place {
    Index offset;
    Shape steps;
  };
  const Memory& memory = Memory::of(view);
  add(memory.handle());
  add(Place{memory.offset_of(view), view.strides});
  Index bytes = item_size(view.dtype);
  for (int axis = 0; axis < rank; ++axis)
    bytes *= view.strides[axis] != 0 ? view.box.extent(axis) : 1;
  array_bytes_ += view.box.empty() ? 0 : bytes;
}

void Arguments::append(ConstBytes bytes) {
  storage_.at(used_ + bytes.size() - 1) = {};
  std::ranges::copy(bytes, &storage_[used_]);
  list_.at(count_++) = std::span(storage_).subspan(used_, bytes.size());
  used_ += round_up(std::ssize(bytes), 8);
}

Lane::Lane(const Gpu& gpu) : gpu_(gpu), stream_(gpu.runtime().open_stream()) {}

View Lane::push(DType dtype, const Box& box) {
  const Index size = std::max<Index>(box.size() * item_size(dtype), 1);
  if (depth_ == arrays_.size()) arrays_.emplace_back();
  std::unique_ptr<Memory>& memory = arrays_[depth_];
  if (!memory || memory->size() < size) {
    if (memory) wait();
    memory.reset();
    memory = std::make_unique<Memory>(gpu_, size);
    memory->is_shared = false;
  }
  ++depth_;
  return memory->dense(dtype, box);
}

void Lane::trim() {
  wait();
  arrays_.resize(depth_);
}

void Lane::switch_halves() {
  stream_->mark(current_);
  current_ = 1 - current_;
  stream_->await(current_);
  staged_ = 0;
}

Bytes Lane::stage(Index size) {
  if (staged_ + size > half) switch_halves();
  const Index start = std::exchange(staged_, staged_ + round_up(size, 64));
  return stream_->staging().subspan(current_ * half + start, size);
}

void Lane::upload(const View& from, const View& to) {
  const Memory& memory = Memory::of(to);
  const View target = to.moved_to(from.box.begin);
  const Grid grid = runs_of(from, half);
  timed("copy to the device", from.byte_count(), [&] {
    for_each_position(grid.cells(from.box), [&](const Shape& index) {
      const View part = from.sub(intersect(grid.box(index), from.box));
      const Bytes pinned = stage(part.byte_count());
      copy(part, View::dense(pinned.data(), part.dtype, part.box));
      stream_->write(pinned, memory.handle(), memory.offset_of(target.sub(part.box)));
    });
  });
}

void Lane::download(const View& from, const View& to) {
  const Memory& memory = Memory::of(from);
  const View source = from.moved_to(to.box.begin);
  const Grid grid = runs_of(to, half);
  timed("copy from the device", to.byte_count(), [&] {
    View arriving;
    for_each_position(grid.cells(to.box), [&](const Shape& index) {
      const View part = source.sub(intersect(grid.box(index), to.box));
      const Bytes pinned = stage(part.byte_count());
      stream_->read(memory.handle(), memory.offset_of(part), pinned);
      const View arrived =
          std::exchange(arriving, View::dense(pinned.data(), part.dtype, part.box));
      switch_halves();
      if (!arrived.box.empty()) copy(arrived, to.sub(arrived.box));
    });
    wait();
    if (!arriving.box.empty()) copy(arriving, to.sub(arriving.box));
  });
}

void Lane::duplicate(const View& from, const View& to) {
  const Memory& source = Memory::of(from);
  const Memory& target = Memory::of(to);
  timed("copy on the device", 2 * from.byte_count(), [&] {
    stream_->copy(source.handle(), source.offset_of(from), target.handle(), target.offset_of(to),
                  from.byte_count());
  });
}

void Lane::launch(const Kernel& kernel, Index groups, const Arguments& arguments) {
  const Program program = gpu_.program(kernel.variant);
  timed(kernel.name, arguments.array_bytes(),
        [&] { stream_->launch(program, kernel.name, groups, arguments.list()); });
}

void Lane::transform(Fft& fft, const View& data, const Memory& work, bool inverse) {
  timed("fft", 2 * data.byte_count(),
        [&] { fft.run(*stream_, Memory::of(data).handle(), work.handle(), inverse); });
}

void Lane::wait() {
  stream_->wait();
  staged_ = 0;
}

void Lane::timed(std::string_view name, Index bytes, const std::function<void()>& action) {
  Timings* const timings = Timings::current();
  if (timings == nullptr) {
    action();
    return;
  }
  const std::scoped_lock alone(gpu_.timing);
  wait();
  const auto start = std::chrono::steady_clock::now();
  action();
  wait();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  timings->add(name, time.count(), bytes);
}

}  // namespace voxmill::gpu
