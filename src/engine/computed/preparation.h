#pragma once

#include "engine/computed/row_copy.h"
#include "engine/computed/source.h"
#include "engine/work.h"

namespace voxmill {

/// A source that is computed from rows would decode every plane of its input for each few rows. So
/// before a pass over it, the rows that the pass needs are decoded once, into a RowCopy.
///
/// The copy is in memory if that slows nothing. Otherwise it is a scratch file in the context's
/// staging folder, or without one a private file in the system's temporary folder.
class Preparation {
 public:
  static bool is_needed_by(const Chain& volume);

  /// Makes `volume` read from the copy, and touches no file. `lent_bytes` are those of a plan of
  /// its pass. Throws `no_room_for_scratch`, or for too little memory.
  Preparation(Chain& volume, Index lent_bytes, Context& context, std::string_view name);

  /// Lines for the plan.
  std::string describe() const;
  /// The pass that fills the copy.
  const Work& work() const { return *work_; }

  /// Fills the copy. A scratch file that `lasts` serves resumed runs and other parts too, so it is
  /// made only if none of them has made it.
  void run(bool lasts);
  /// Gives up the copy after the pass, and removes its file unless other parts may need that.
  void end();

 private:
  Path scratch_folder() const;
  void require_room() const;
  void fill_private_file();
  void fill_staged_file(bool lasts);

  Context& context_;
  SourcePtr original_;
  Box box_;
  std::shared_ptr<RowCopy> copy_;
  bool is_in_memory_ = false;
  std::unique_ptr<Work> work_;
};

}  // namespace voxmill
