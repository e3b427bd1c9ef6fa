#pragma once

#include <set>

#include "base/json/json.h"
#include "store/store.h"
#include "voxmill/options.h"

namespace voxmill {

/// The plan of an unfinished output, and a marker for each job that is done. A job owns whole files
/// and can be done twice, so the markers are all that a later run, or another part, needs to know.
class Journal {
 public:
  static constexpr std::string_view plan_file = "plan.json";
  static constexpr std::string_view version_key = "voxmill_plan";
  static constexpr std::string_view markers = "done";

  /// `plan` is an object with all that the output depends on.
  Journal(StorePtr store, const Json& plan, std::optional<Part> part);

  /// The content of plan_file.
  const std::string& document() const { return document_; }
  /// Returns whether the stored plan is this one, in which case its markers count. Throws for
  /// another plan, unless that has no work to lose, or `overwrite` gives its work up. The work of
  /// an earlier version is given up too, except by parts.
  bool resume(bool overwrite);
  /// Throws if this run is to complete an output whose parts are not all done.
  void require_parts() const;

  /// Whether this is one of the parts, which leave the output unfinished.
  bool is_part() const { return part_ && part_->index < part_->count; }
  /// Whether the output has work in it that a later run could use.
  bool is_worth_keeping() const { return is_part() || !done_.empty(); }

  /// Calls `work` for each of `count` jobs that belongs to this run and is not done, and stores the
  /// result as the job's marker. What `work` has written must be on the disk when it returns. Parts
  /// take turns at `shared` jobs, and leave the others to the run that completes the output.
  void run(std::string_view stem, Index count, bool shared, const std::function<Json(Index)>& work);
  /// Removes the markers of this run's jobs for which `holds(job, marker)` is false, so that those
  /// are done again. Returns their number.
  Index review(std::string_view stem, Index count, bool shared,
               const std::function<bool(Index, const Json&)>& holds);
  /// How many jobs `run` would do.
  Index left(std::string_view stem, Index count, bool shared) const;
  Json marker(std::string_view stem, Index job) const;
  /// Marks this part as done. Call it after all its jobs.
  void end_part();
  /// Returns the first value that any run has proposed under this name, so that all parts agree on
  /// it. The store must be a folder.
  Json settle(std::string_view name, const Json& proposal) const;

  /// Discards all markers. Call it before the output moves into place, when they cease to be true.
  void close();

 private:
  bool is_own(Index job, bool shared) const;
  bool is_due(std::string_view stem, Index job, bool shared) const;
  void mark(const std::string& name, const Json& content);

  StorePtr store_;
  Json plan_;
  std::optional<Part> part_;
  std::string document_;
  std::set<std::string> done_;
  Index shared_so_far_ = 0;  ///< The number of shared jobs in the earlier calls of `run`.
};

/// Makes a file with this content unless it exists, even if many processes try at once.
void write_once(const Path& path, std::string_view text);

struct Unfinished {
  int parts = 0;       ///< The number of parts, or 0 for a run that has none.
  std::string recipe;  ///< The recipe that the parts left; see Part::recipe.
  Json plan;           ///< What the Journal was given.
};

/// Reads the plan of an unfinished output. Returns nothing if the store has none.
std::optional<Unfinished> read_unfinished(const Store& store);

}  // namespace voxmill
