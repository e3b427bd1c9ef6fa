#pragma once

#include <chrono>

#include "base/file.h"
#include "base/remark.h"
#include "device/accelerator.h"
#include "volume/step.h"
#include "voxmill/options.h"

namespace voxmill {

/// The resources of one call into voxmill. It is used on the calling thread only.
///
/// What outlives a call, the thread pool and a spare workspace, belongs to the process that made
/// it. A forked child notices the other process id and starts afresh, taking no inherited lock.
class Context {
 public:
  /// With `spare`, a workspace is kept there from pass to pass, in place of the process's.
  explicit Context(RunOptions options, Buffer* spare = nullptr);

  const RunOptions& options() const { return options_; }
  int threads() const { return threads_; }
  /// The devices that the user named. All work but matching runs on the first.
  const std::vector<const Device*>& devices() const { return devices_; }
  const Device& device() const { return *devices_[0]; }
  /// The device that holds `array`, unless the user has named another. Otherwise the first.
  const Device& device_for(const std::optional<View>& array) const;
  /// Null unless a profile is wanted.
  Timings* timings() const { return timings_.get(); }
  /// The cap that the user set, or the default one.
  Index memory() const { return memory_; }
  /// A sentence to end an error with, if a greater cap would not help. Otherwise empty.
  std::string_view why_no_more_memory() const;
  /// The part of the cap that is spent before any plan: the program itself, where it counts.
  Index baseline() const { return baseline_ + held_; }
  /// Adds to the baseline what a task holds beside its passes.
  void reserve(Index bytes) { baseline_ += bytes; }
  /// Adds to the baseline what steps hold. All passes of a call share that, so it counts once.
  void hold(const Held& held);

  /// The sum of what the passes on this context have measured.
  Tally& tally() { return tally_; }
  /// The folder of the unfinished output, which exists while passes run and may hold their scratch
  /// files. It is empty if the call makes no output on a local disk.
  const Path& staging_folder() const { return staging_folder_; }
  void set_staging_folder(Path folder) { staging_folder_ = std::move(folder); }

  /// Keeps a remark until the work has ended well or has run for a while, so that a prompt refusal
  /// is the only line that a user gets.
  void tell(Remark remark) const { remarks_.push_back(std::move(remark)); }
  template <class... Args>
  void note(std::string_view code, fmt::format_string<Args...> format, Args&&... args) const {
    tell(make_note(code, format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void warn(std::string_view code, fmt::format_string<Args...> format, Args&&... args) const {
    tell(make_warning(code, format, std::forward<Args>(args)...));
  }
  void release_notes() const;
  /// Tells the user, unless that was done a moment ago and the task is not complete. May throw.
  void progress(std::string_view task, Index done, Index total);

  /// See ThreadPool::run.
  static void parallel(int threads, const std::function<void(int)>& work);

  /// Returns at least `size` bytes, which are not cleared.
  Buffer take_workspace(Index size) const;
  /// A small workspace is kept, which spares a loop over small reads its page faults.
  void return_workspace(Buffer buffer) const;

 private:
  void fit_into_address_space(Index left);

  RunOptions options_;
  std::vector<const Device*> devices_;
  std::shared_ptr<Timings> timings_;
  int threads_;
  Index memory_;
  Buffer* spare_;
  Tally tally_;
  Path staging_folder_;
  Index baseline_ = 0;
  Index held_ = 0;
  bool lacks_address_space_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point next_progress_;
  mutable std::vector<Remark> remarks_;
};

inline constexpr std::chrono::milliseconds progress_interval{50};

}  // namespace voxmill
