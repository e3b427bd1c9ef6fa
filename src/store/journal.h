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
  /// Whether the stored plan is this one, whose markers then count. If it is another, that is
  /// refused, unless it has no work to lose or `overwrite` says to give that up.
  bool resume(bool overwrite);
  /// Throws unless this is no part, or all parts are done.
  void require_parts() const;

  /// Whether this is one of the parts, which leave the output unfinished.
  bool is_part() const { return part_ && part_->index < part_->count; }
  /// Whether there is work in it that a later run would want.
  bool is_worth_keeping() const { return is_part() || !done_.empty(); }

  /// Does those of `count` jobs that are this run's and not done. What `work` has written must be
  /// on the disk when it returns the content of its marker. Parts do only `shared` jobs.
  void run(std::string_view stem, Index count, bool shared, const std::function<Json(Index)>& work);
  /// Takes back the markers of this run's jobs for which `holds(job, marker)` is false, so that
  /// they are done again. Returns how many those are.
  Index review(std::string_view stem, Index count, bool shared,
               const std::function<bool(Index, const Json&)>& holds);
  /// How many jobs `run` would do.
  Index left(std::string_view stem, Index count, bool shared) const;
  Json marker(std::string_view stem, Index job) const;
  /// For a part, after all its jobs.
  void end_part();
  /// The first that any run has proposed under this name. The store must be a folder.
  Json settle(std::string_view name, const Json& proposal) const;

  /// Before the output moves into place: none of the markers is true any more.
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
  Index dealt_ = 0;  ///< Shared jobs so far, which go to the parts in turn.
};

/// Makes a file with this content unless it exists, even if many processes try at once.
void write_once(const Path& path, std::string_view text);

struct Unfinished {
  int parts = 0;       ///< 0 for a run that has none.
  std::string recipe;  ///< See Part.
};

/// Nothing if the store has no plan.
std::optional<Unfinished> read_unfinished(const Store& store);

}  // namespace voxmill
