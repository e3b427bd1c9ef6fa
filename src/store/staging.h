#pragma once

#include <optional>

#include "base/file.h"
#include "base/json/json.h"
#include "store/flusher.h"
#include "store/journal.h"
#include "store/lock.h"

namespace voxmill {

/// A locked folder in which output is made before it moves into place. It holds a journal, whose
/// plan marks it as voxmill's. It is removed at the end, unless the work has stopped with some jobs
/// done.
class Staging {
 public:
  /// Resumes what an earlier run of this plan left at `folder`; see Journal::resume. It refuses a
  /// folder that voxmill did not make, and that of a live run unless both runs are parts.
  Staging(Path folder, const Json& plan, const std::optional<Part>& part = {},
          bool overwrite = false);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  /// Puts back an old output that a killed run had moved aside. A run that reads its output calls
  /// this first.
  static void restore(const Path& folder);
  /// Removes what a killed run left at `folder`, unless that has work to lose.
  static void tidy(const Path& folder);

  Journal& journal() { return journal_; }

  /// Where the new file or folder is to be written.
  Path content() const { return content_of(folder_); }
  static Path content_of(const Path& folder) { return folder / "new"; }

  /// Throws if the folder was taken away during the run, with whatever had been written by then.
  void require_intact() const;

  /// Moves `staged`, which is content() or lies in it, to `target`, and gives it the permissions of
  /// what was there. The old output is kept until the new one is in place, and is removed with the
  /// staging folder.
  void publish(const Path& staged, const Path& target);

  /// Moves `path` into the staging folder in one step, to be removed with that.
  void discard(const Path& path);

 private:
  void start_alone(bool overwrite);
  void start_part(const Part& part);
  void clear() const;
  void remove();
  Path unused_name(std::string_view stem) const;

  Path folder_;
  Journal journal_;
  std::optional<Lock> lock_;
  std::optional<Lock> part_lock_;
  std::optional<Flusher> flusher_;
};

}  // namespace voxmill
