#include "base/process/waiting.h"

#include <utility>

namespace voxmill {
namespace {

Cores*& held() {
  thread_local Cores* cores = nullptr;
  return cores;
}

void take(Cores* cores) {
  if (cores == nullptr) return;
  cores->acquire();
  held() = cores;
}

}  // namespace

Computing::Computing(Cores* cores) : cores_(cores) {
  take(cores);
}

Computing::~Computing() {
  if (cores_ != nullptr) std::exchange(held(), nullptr)->release();
}

Waiting::Waiting() : cores_(std::exchange(held(), nullptr)) {
  if (cores_ != nullptr) cores_->release();
}

Waiting::~Waiting() {
  take(cores_);
}

}  // namespace voxmill
