#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>

namespace voxmill {

/// A value that threads share, and that a forked child makes anew. The parent's is abandoned there,
/// since a thread that no longer exists may hold its locks or may have left it half changed.
template <class T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (is_ours(current_)) delete current_.load();
  }

  /// The arguments are those of T's constructor, and count only at a process's first call.
  template <class... Arguments>
  T& get(const Arguments&... arguments) const {
    Owned* known = current_.load();
    if (is_ours(known)) return known->value;
    auto fresh = std::make_unique<Owned>(arguments...);
    return (current_.compare_exchange_strong(known, fresh.get()) ? fresh.release() : known)->value;
  }

 private:
  struct Owned {
    template <class... Arguments>
    explicit Owned(const Arguments&... arguments) : value(arguments...) {}

    pid_t process = ::getpid();
    T value;
  };

  static bool is_ours(const Owned* owned) {
    return owned != nullptr && owned->process == ::getpid();
  }

  mutable std::atomic<Owned*> current_ = nullptr;
};

}  // namespace voxmill
