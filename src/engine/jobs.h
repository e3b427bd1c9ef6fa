#pragma once

#include "engine/work.h"
#include "store/journal.h"

namespace voxmill {

/// RunOptions::job_bytes, or the default. Throws if it, or RunOptions::part, is out of range.
Index job_bytes(const RunOptions& run);

/// Tells how many of `count` jobs are done, and how many had been but are `stale`.
void note_resuming(const Context& context, Index count, Index left, Index stale);

/// Passes that write a store, cut into jobs that share no file. The cut follows from the shapes,
/// the job size and the number of parts alone, so runs with other budgets and threads agree on it.
///
/// A job makes the finer levels of its region. Where the coarser ones would make it too large,
/// those are a later pass, from the last stored level. Its marker stamps the chunks that it read,
/// and it is done again if those have changed. So are then the later jobs that read its output.
class Jobs {
 public:
  /// Without `cuts`, or if there is little to do, all is one job that leaves no marker.
  Jobs(std::vector<Pass> passes, Context& context, std::string_view name, bool cuts);

  bool is_cut() const { return !whole_; }
  /// How the passes are cut, as the journal's plan records it.
  Json describe() const;

  /// A part does its own jobs and leaves the sinks unfinished. The journal may be null unless the
  /// passes are cut. `written` is the folder to sync before a marker; empty for none.
  void run(Journal* journal, const Path& written);
  void sync(const Path& path);
  Report report(std::string_view preface) const;

 private:
  /// A pass, and the shape of each of its jobs in level 0.
  struct CutPass {
    Pass pass;
    Shape job = ones;
    std::shared_ptr<Preparation> preparation;  ///< One serves all jobs, if they need any.

    Box cells() const { return Grid{job}.cells(Box::of(pass.volume.info().shape)); }
    Box box(Index i) const {
      return intersect(Grid{job}.box(cells().position(i)), Box::of(pass.volume.info().shape));
    }
  };

  void cut(Pass pass, Index wanted, Index most);
  /// Plans the pass's preparation, and adds that to the report.
  void plan_preparation(CutPass& cut_pass);
  /// Stamps the voxels that the job reads; see stamp_box.
  std::string stamp(const CutPass& cut_pass, Index job,
                    const std::function<void()>& reading = {}) const;
  /// Plans one job, and unless `runs` is false does it.
  Report work_on(const CutPass& cut_pass, Index job, bool runs,
                 const std::function<void(Index)>& progress);

  Context& context_;
  std::string name_;
  Index baseline_;
  std::unique_ptr<Work> whole_;
  std::vector<CutPass> cut_passes_;
  Report report_;
  std::set<std::string> noted_;
  bool profiled_ = false;
};

}  // namespace voxmill
