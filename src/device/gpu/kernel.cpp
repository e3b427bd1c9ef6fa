#include "device/gpu/kernel.h"

#include "base/error.h"

namespace voxmill::gpu {
namespace {

/// The drivers' compilers see no files, so this does their including.
std::string with_includes(std::string_view file) {
  constexpr std::string_view directive = "\n#include \"";
  const std::string_view text = kernel_text(file);
  if (text.empty()) fail(ErrorKind::not_found, "this build of voxmill has no {}.cl.", file);
  std::string source = fmt::format("#line 1 \"{}.cl\"\n", file);
  std::size_t done = 0;
  for (std::size_t at = text.find(directive); at != text.npos; at = text.find(directive, done)) {
    source += text.substr(done, at + 1 - done);
    const std::size_t name = at + directive.size();
    source += with_includes(text.substr(name, text.find(".cl\"", name) - name));
    done = text.find('\n', name);
    source +=
        fmt::format("#line {} \"{}.cl\"", std::ranges::count(text.substr(0, done), '\n') + 2, file);
  }
  return source.append(text.substr(done));
}

}  // namespace

std::string source_of(const Variant& variant, const Geometry& geometry) {
  const Index window = std::min<Index>(geometry.local_bytes / 4, 1 << 16);
  std::string source = fmt::format(
      "#define GROUP_SIZE {}\n#define TEAM {}\n#define WINDOW {}\n"
      "#define KIND '{}'\n#define SIZE {}\n#define TAPS {}\n",
      geometry.group_size, geometry.team, window, dtype_kind(variant.dtype),
      item_size(variant.dtype), variant.taps);
  if (geometry.loose_division) source += "#define LOOSE_DIVISION\n";
  for (const std::string_view file : {std::string_view("prelude"), {"voxel"}, variant.file})
    source += with_includes(file);
  return source;
}

Sweep::Sweep(const Geometry& geometry, const Shape& size, Index waves) {
  const Index teams = geometry.group_size / geometry.team;
  const Index most_groups = geometry.units * waves;
  const Index longest = geometry.team > 1 ? 32 * geometry.team : 1 << 14;
  // Small boxes get short pieces, so that all of the device has some.
  const Index length = std::clamp(round_up(product(size) / (most_groups * teams), geometry.team),
                                  geometry.team, longest);
  const Index per_row = ceil_div(size[axis_x], length);
  walk = {size, length, per_row, product(size) / size[axis_x] * per_row};
  groups = std::min(ceil_div(walk.pieces, teams), most_groups);
}

void merge_axes(std::initializer_list<View*> views) {
  const Shape given = (*views.begin())->box.shape();
  Shape size = ones;
  size[axis_x] = given[axis_x];
  int last = axis_x;
  for (int axis = axis_y; axis >= 0; --axis) {
    if (given[axis] == 1) continue;
    const auto continues = [&](const View* view) {
      const bool has_row =
          last != axis_x || size[last] > 1 || view->strides[last] == item_size(view->dtype);
      return has_row && view->strides[axis] == view->strides[last] * size[last];
    };
    if (!std::ranges::all_of(views, continues)) {
      --last;
      for (View* const view : views) view->strides[last] = view->strides[axis];
    }
    size[last] *= given[axis];
  }
  for (View* const view : views) view->box = Box::of(size);
}

}  // namespace voxmill::gpu
