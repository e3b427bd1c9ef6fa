#pragma once

#include <string_view>

#include "base/memory.h"

namespace voxmill {

/// How a block of voxels becomes one.
enum class BlockMethod : std::uint8_t { mean, mode, min, max, median, stride };

std::string_view method_name(BlockMethod method);
std::optional<BlockMethod> find_method(std::string_view name);
/// Throws for a name that is no block method.
BlockMethod parse_method(std::string_view name);

/// The arithmetic of the engine, a block at a time. Thread-safe. Every view has rows, and no result
/// depends on how the caller has cut the volume into blocks.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// Casts by the rules of cast_voxel, between views of the same shape.
  virtual void convert(const View& from, const View& to) const = 0;

  /// Voxel j of `to` comes from those of j * factors to (j + 1) * factors that `from` holds.
  /// The factors of t and c are 1.
  virtual void reduce(const View& from, const View& to, const Shape& factors, BlockMethod method,
                      Scratch& scratch) const = 0;
};

/// The scratch that `reduce` needs for an input of this shape.
Index reduce_scratch_bytes(const Shape& from, const Shape& factors);

const Device& cpu_device();

/// The device that a user names. Throws if there is none such.
const Device& find_device(std::string_view name);

}  // namespace voxmill
