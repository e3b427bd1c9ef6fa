#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "voxmill/dtype.h"
#include "voxmill/options.h"

namespace voxmill {

/// An array in the caller's memory.
struct ArrayView {
  void* data = nullptr;
  DType dtype = DType::uint8;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;  ///< In bytes. Empty for C order.
};

/// A range of indices as Python has them: the stop is left out, and negative ones count from the
/// end.
struct Slice {
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  std::int64_t step = 1;  ///< Positive.
};

/// Voxels with their geometry, computed only when they are read or written. A volume is an
/// immutable value: cheap to copy, and safe to use from many threads and after a fork.
///
/// The axes are some of t, c, z, y, x, in that order. World position = translation + scale * index,
/// where an index stands for its voxel's centre.
class VOXMILL_API Volume {
 public:
  struct State;
  explicit Volume(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::vector<std::int64_t> shape() const;
  DType dtype() const;
  std::string axes() const;
  std::vector<double> scale() const;
  std::vector<double> translation() const;
  /// Empty where unknown.
  std::vector<std::string> units() const;
  /// One per channel, or none.
  std::vector<std::string> channel_names() const;
  /// What a user should know of the input, such as a gap in the numbering of its files.
  std::vector<std::string> notes() const;

  /// By axis letter. A range is clipped to its axis, and must hold some voxel.
  Volume crop(const std::map<char, Slice>& ranges) const;
  /// To integers a cast rounds to nearest and saturates, and NaN becomes 0.
  Volume astype(DType dtype) const;

  /// `out` must have the volume's shape and dtype.
  Report read(const ArrayView& out, const RunOptions& run = {}) const;
  /// Writes OME-Zarr, OME-TIFF or MRC, as the path's ending says. The output appears whole or not
  /// at all.
  Report write(const std::filesystem::path& path, const WriteOptions& options = {},
               const RunOptions& run = {}) const;

 private:
  std::shared_ptr<const State> state_;
};

}  // namespace voxmill
