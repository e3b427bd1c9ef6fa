#include "device/timings.h"

#include <utility>

#include "base/text.h"

namespace voxmill {
namespace {

thread_local Timings* innermost = nullptr;

}  // namespace

Timings::Scope::Scope(Timings* timings) : outer_(std::exchange(innermost, timings)) {}

Timings::Scope::~Scope() {
  innermost = outer_;
}

Timings* Timings::current() {
  return innermost;
}

void Timings::add(std::string_view name, double seconds, Index bytes) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[std::string(name)];
  entry = {entry.calls + 1, entry.seconds + seconds, entry.bytes + bytes};
}

std::map<std::string, Timings::Entry> Timings::entries() const {
  const std::scoped_lock lock(mutex_);
  return entries_;
}

std::string Timings::describe() const {
  constexpr std::string_view row = "{:<20} {:>8} {:>10} {:>12} {:>14}\n";
  std::string text;
  for (const auto& [name, entry] : entries()) {
    const double rate = static_cast<double>(entry.bytes) / std::max(entry.seconds, 1e-6);
    text += fmt::format(row, name, entry.calls, fmt::format("{:.4f}", entry.seconds),
                        format_bytes(entry.bytes), format_bytes(static_cast<Index>(rate)) + "/s");
  }
  if (text.empty()) return text;
  return "\n" + fmt::format(row, "on the device", "calls", "s", "bytes", "rate") + text;
}

}  // namespace voxmill
