#pragma once

#include <optional>
#include <string_view>

#include "base/memory.h"
#include "device/extremes.h"

// A Device has only the arithmetic that the engine itself needs. Every other kernel lies with the
// code that uses it, as a plain function that takes a Device. The build finds its files by name:
//
//   NAME_cpu.cpp      The loops for the CPU. It is compiled once for each of Highway's instruction
//                     sets, so all that is not vector code stands under `#if HWY_ONCE`.
//   NAME.cl           The kernel for OpenCL and CUDA, if there is one; see gpu/kernels/prelude.cl.
//   NAME_launch.cpp   Calls the first or launches the second. All such files share one unit.

namespace voxmill {

/// How a block of voxels becomes one.
enum class BlockMethod : std::uint8_t { mean, mode, min, max, median, stride };

std::string_view method_name(BlockMethod method);
std::optional<BlockMethod> find_method(std::string_view name);
/// Throws for a name that is no block method.
BlockMethod parse_method(std::string_view name);

class Accelerator;

/// The CPU or a GPU, which computes a block at a time. It is thread-safe. Every view has rows, and
/// no result depends on how the caller has cut the volume into blocks.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// Returns this device if it has memory of its own, and null for the CPU.
  virtual const Accelerator* accelerator() const { return nullptr; }

  /// Casts by the rules of cast_voxel, between views of the same shape.
  virtual void convert(const View& from, const View& to) const = 0;

  /// Voxel j of `to` comes from those of j * factors to (j + 1) * factors that `from` holds.
  /// The factors of t and c are 1.
  virtual void reduce(const View& from, const View& to, const Shape& factors, BlockMethod method,
                      Scratch& scratch) const = 0;

  /// Finds the least and the greatest finite voxel.
  virtual Extremes extremes(const View& voxels) const = 0;
};

/// The scratch that `reduce` needs for an input of this shape.
Index reduce_scratch_bytes(const Shape& from, const Shape& factors);

/// The voxels of `from` that `reduce` makes `blocks` of.
View blocks_in(const View& from, Box blocks, const Shape& factors);

const Device& cpu_device();

}  // namespace voxmill
