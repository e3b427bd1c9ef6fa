#pragma once

#include "base/file.h"
#include "engine/run.h"

namespace voxmill {

class Preparation;

/// The passes of one call, from their plans to the report. All are planned before any runs, so a
/// budget that is too small is refused while nothing has been written.
class Work {
 public:
  /// `name` is the file that a refusal speaks of.
  Work(std::vector<Pass> passes, Context& context, std::string_view name);

  /// `after(i)` is called when pass i is complete.
  void run(const std::function<void(std::size_t)>& after = {});
  /// Waits until `path` and all below it is on the disk.
  void sync(const Path& path);

  /// Ends the call, and hands the user its remarks. `preface` is put before the plan: lines on what
  /// is made.
  Report report(std::string_view preface = {}) const;

  /// The report but for its text, which can be had without ending the call.
  Report counts() const;
  std::string describe_plan() const;

 private:
  std::string describe_profile() const;

  std::vector<Pass> passes_;
  std::vector<Plan> plans_;
  std::vector<std::shared_ptr<Preparation>> preparations_;  ///< Null for a pass that needs none.
  Context& context_;
  Tally tally_;
  bool ran_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// A line of a plan or of a description: a label in a column of its own, and text.
std::string labelled_line(std::string_view label, std::string_view text);

}  // namespace voxmill
