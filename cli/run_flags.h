#pragma once

#include "command.h"

namespace voxmill::cli {

/// The flags of every long command, and what they make it print.
class RunFlags {
 public:
  void add_to(Command& command);
  /// Adds only the flags that mean something for work on tables, which has no plan.
  void add_for_tables(Command& command);
  /// Adds --dry-run and the flags for jobs too.
  void add_to(Command& command, bool& dry_run);

  bool is_part() const { return options_.part && options_.part->index < options_.part->count; }

  /// Calls `work` with progress, notes and Ctrl-C wired up.
  void watch(const std::function<void(const RunOptions&)>& work) const;

  /// Does the same, but holds notes back until the work has ended well, so that a refusal is the
  /// only line.
  void watch_with_late_notes(const std::function<void(const RunOptions&)>& work) const;

  /// Prints the closing line, unless --quiet is given.
  void conclude(const std::string& text) const;

  /// Watches work that writes. It prints the plan for a dry run, and otherwise a closing line about
  /// `output`.
  void run(const std::string& output, bool dry_run,
           const std::function<Report(const RunOptions&)>& work) const;

 private:
  void add_resource(Command& command, std::string_view name);

  RunOptions options_{.whole_process = true};
  bool profile_ = false;
  bool quiet_ = false;
};

}  // namespace voxmill::cli
