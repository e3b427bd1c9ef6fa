#pragma once

#include <optional>

#include "base/file.h"
#include "base/json.h"
#include "store/flusher.h"

namespace voxmill {

/// A locked folder in which output is made before it moves into place. It holds plan.json, which
/// marks it as ours, and it is removed at the end, whether the work succeeded or not.
class Staging {
 public:
  /// Clears what a killed run left at `folder`. Refuses a live run's folder, and a stranger's.
  Staging(Path folder, const Json& plan);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  /// Where the new file or folder is to be written.
  Path content() const { return content_of(folder_); }
  static Path content_of(const Path& folder) { return folder / "new"; }

  /// Moves `staged`, which is content() or lies in it, to `target`. What was there is kept until
  /// the new one stands, and goes with the staging folder.
  void publish(const Path& staged, const Path& target);

  /// Takes `path` away in one step; it goes with the staging folder.
  void discard(const Path& path);

 private:
  void restore_displaced() const;

  Path folder_;
  std::optional<File> lock_;
  std::optional<Flusher> flusher_;
  int displaced_ = 0;
};

}  // namespace voxmill
