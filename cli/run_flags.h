#pragma once

#include "command.h"

namespace voxmill::cli {

/// The flags of every long command, and what they make it print.
class RunFlags {
 public:
  void add_to(Command& command);
  /// Only those that mean something for work without a plan.
  void add_for_tables(Command& command);
  /// With --dry-run, and the flags for jobs.
  void add_to(Command& command, bool& dry_run);

  bool is_part() const { return options_.part && options_.part->index < options_.part->count; }

  /// Calls `work` with progress, notes and Ctrl-C wired up.
  void watch(const std::function<void(const RunOptions&)>& work) const;

  /// Likewise, but notes wait until it has ended well, so that a refusal is the only line.
  void watch_with_late_notes(const std::function<void(const RunOptions&)>& work) const;

  /// The closing line, unless --quiet.
  void conclude(const std::string& text) const;

  /// `watch`, for work that writes. Prints the plan for a dry run, and otherwise a
  /// closing line about `output`.
  void run(const std::string& output, bool dry_run,
           const std::function<Report(const RunOptions&)>& work) const;

 private:
  RunOptions options_{.whole_process = true};
  bool profile_ = false;
  bool quiet_ = false;
};

}  // namespace voxmill::cli
