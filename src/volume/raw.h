#pragma once

#include <functional>

#include "base/file.h"
#include "volume/sink.h"

// Arrays that lie in a file as they would in memory.

namespace voxmill {

struct RawArray {
  Index offset = 0;  ///< Where the first voxel is in the file, in bytes.
  Shape shape = ones;
  bool swapped = false;  ///< Whether it is big-endian.
};

/// Fills its second argument from the position in its first.
using ReadAt = std::function<void(Index, Bytes)>;

/// Reads any box into any strides, going forwards and in few calls.
void read_raw(const ReadAt& read, const RawArray& array, const View& out, Worker& worker);

/// Stores its second argument at the position in its first.
using WriteAt = std::function<void(Index, ConstBytes)>;

/// Writes any box from any strides, in the machine's byte order.
void write_raw(const WriteAt& write, const RawArray& array, const View& voxels, Worker& worker);

inline constexpr Index raw_piece_bytes = 256 * kibibyte;
inline constexpr Needs raw_needs{Scratch::footprint(raw_piece_bytes), 0};

/// The least box of a C-ordered array that is worth a call to the system.
Shape raw_grain(const Shape& shape, DType dtype);

/// Writes a volume in C order into one file, between a format's header and its trailer.
class RawSink : public Sink {
 public:
  RawSink(Path path, const Shape& shape, DType dtype, Index offset, Index extra_scratch = 0);

  void begin() override { file_ = File::create(path_); }
  void write(const View& voxels, Worker& worker) override;
  void finish() override;

 protected:
  /// Writes all that is not voxels.
  virtual void write_metadata(const File& file) const = 0;

 private:
  Path path_;
  RawArray stored_;
  std::optional<File> file_;
};

}  // namespace voxmill
