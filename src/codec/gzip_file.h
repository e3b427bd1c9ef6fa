#pragma once

#include <memory>

#include "base/file.h"

namespace voxmill {

/// Reads at any position of a gzip file's content. Going forwards decompresses each byte once;
/// going back restarts from a checkpoint. Threads may share one, and take turns.
class GzipFile {
 public:
  /// The memory that one checkpoint takes.
  static constexpr Index checkpoint_bytes = 48 * kibibyte;

  /// Keeps a checkpoint at `first` and then every `spacing` bytes of content.
  GzipFile(const Path& path, Index first, Index spacing);
  /// Reads a range of a file that is deflated with no header, as an entry of a zip archive is.
  GzipFile(std::shared_ptr<const File> file, Range deflated, Index spacing);
  GzipFile(const GzipFile&) = delete;
  GzipFile& operator=(const GzipFile&) = delete;
  ~GzipFile();

  /// Fills all of `out`. With `to_end`, goes on to the end of the file and so checks its CRC.
  void read(Index offset, Bytes out, bool to_end = false) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace voxmill
