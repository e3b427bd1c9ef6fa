#include "device/gpu/gpu.h"

namespace voxmill::gpu {

/// Holds a thread's lanes, and hands them on when the thread ends. Doing so calls no driver, since
/// that may be gone when the process exits.
struct Gpu::Borrowed {
  Borrowed() = default;
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() {
    for (const auto& [gpu, lane] : lanes) {
      if (has_inherited_drivers()) break;
      const std::scoped_lock lock(gpu->mutex_);
      gpu->idle_lanes_.emplace_back(lane);
    }
  }

  std::map<const Gpu*, Lane*> lanes;
};

const Gpu& Gpu::of(Runtime& runtime) {
  static std::mutex mutex;
  static auto& all = *new std::map<const Runtime*, const Gpu*>();
  const std::scoped_lock lock(mutex);
  const Gpu*& gpu = all[&runtime];
  if (gpu == nullptr) gpu = new Gpu(runtime);
  return *gpu;
}

Lane& Gpu::lane() const {
  require_own_drivers();
  thread_local Borrowed own;
  if (const auto found = own.lanes.find(this); found != own.lanes.end()) return *found->second;
  std::unique_ptr<Lane> lane;
  if (const std::scoped_lock lock(mutex_); !idle_lanes_.empty()) {
    lane = std::move(idle_lanes_.back());
    idle_lanes_.pop_back();
  }
  if (!lane) lane = std::make_unique<Lane>(*this);
  return *(own.lanes[this] = lane.release());
}

Program Gpu::program(const Variant& variant) const {
  std::unique_lock all(mutex_);
  Compiled& compiled = programs_[variant];
  all.unlock();
  const std::scoped_lock lock(compiled.mutex);
  if (compiled.program == nullptr)
    compiled.program = runtime_.compile(source_of(variant, runtime_.geometry));
  return compiled.program;
}

std::shared_ptr<Fft> Gpu::fft(const Shape& shape, bool float64) const {
  constexpr std::size_t most_kept = 8;
  const FftKey key{shape, float64};
  std::unique_lock lock(mutex_);
  for (const auto& [its_key, plan] : ffts_) {
    if (its_key == key && plan.use_count() == 1) return plan;
  }
  lock.unlock();
  std::shared_ptr<Fft> plan = runtime_.plan_fft(shape, float64);
  lock.lock();
  if (ffts_.size() == most_kept) ffts_.erase(ffts_.begin());
  ffts_.emplace_back(key, plan);
  return plan;
}

void Gpu::copy(const View& from, const View& to) const {
  Call call(lane());
  call.copy(from, to);
  call.finish();
}

Index Gpu::free_bytes() const {
  require_own_drivers();
  // The rest is for the driver's own needs, and for other programs.
  return runtime_.free_bytes().value_or(facts().memory - allocated) / 5 * 4;
}

void Gpu::rest() const {
  const bool holds_much =
      runtime_.is_borrowed || allocated > std::min(facts().memory / 16, 256 * mebibyte);
  holds_much ? lane().trim() : lane().wait();
}

Resident Gpu::allocate(DType dtype, const Box& box) const {
  require_own_drivers();
  const auto memory =
      std::make_shared<Memory>(*this, std::max<Index>(box.size() * item_size(dtype), 1));
  return {memory, memory->dense(dtype, box)};
}

}  // namespace voxmill::gpu
