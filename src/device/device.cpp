#include "device/device.h"

#include "base/error.h"

namespace voxmill {
namespace {

constexpr std::array<std::string_view, 6> method_names{"mean", "mode",   "min",
                                                       "max",  "median", "stride"};

}  // namespace

std::string_view method_name(BlockMethod method) {
  return method_names.at(static_cast<std::size_t>(method));
}

std::optional<BlockMethod> find_method(std::string_view name) {
  const auto* const found = std::ranges::find(method_names, name);
  if (found == method_names.end()) return std::nullopt;
  return static_cast<BlockMethod>(found - method_names.begin());
}

BlockMethod parse_method(std::string_view name) {
  if (const auto method = find_method(name)) return *method;
  fail(ErrorKind::invalid_argument, "'{}' is not a block method. Choose from {}.", name,
       fmt::join(method_names, ", "));
}

Index reduce_scratch_bytes(const Shape& from, const Shape& factors) {
  const Index rows =
      std::min(from[axis_z], factors[axis_z]) * std::min(from[axis_y], factors[axis_y]);
  const Index block = rows * std::min(from[axis_x], factors[axis_x]);
  return Scratch::footprint(rows * Index{sizeof(void*)}) +
         Scratch::footprint(std::max(from[axis_x], block) * Index{sizeof(Voxel)});
}

View blocks_in(const View& from, Box blocks, const Shape& factors) {
  for (int axis = 0; axis < rank; ++axis) {
    blocks.begin[axis] *= factors[axis];
    blocks.end[axis] = std::min(from.box.end[axis], blocks.end[axis] * factors[axis]);
  }
  return from.sub(blocks);
}

}  // namespace voxmill
