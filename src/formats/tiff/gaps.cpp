// A TIFF's metadata may describe planes that were never written.

#include "base/error.h"
#include "formats/series.h"
#include "formats/tiff/stack.h"

namespace voxmill {

void check_missing_planes(Index held, Index planes) {
  constexpr Index always_allowed = 65536;
  constexpr Index most_for_each_held = 1024;
  if (planes > always_allowed + most_for_each_held * held) {
    fail(ErrorKind::corrupt,
         "the data is truncated: it holds {} of the {} planes that it describes.", held, planes);
  }
  check_plane_count(planes);
}

std::vector<Box> find_missing_pages(const std::vector<TiffPage>& pages, const Shape& shape) {
  const Box all = Box::of(shape);
  std::vector<bool> left;
  for (const TiffPage& page : pages) left.push_back(page.is_missing());
  const auto is_left = [&](const Box& box) {
    for (Index i = 0; i < box.size(); ++i) {
      if (!left[all.offset(box.position(i))]) return false;
    }
    return true;
  };
  std::vector<Box> boxes;
  for (Index page = 0; page < std::ssize(pages); ++page) {
    if (!left[page]) continue;
    Box box = Grid{}.box(all.position(page));
    for (int axis = rank - 1; axis >= 0; --axis) {
      Index& end = box.end[axis];
      while (end < shape[axis] && is_left(box.with(axis, {end, end + 1}))) ++end;
    }
    for_each_position(box, [&](const Shape& at) { left[all.offset(at)] = false; });
    boxes.push_back(box);
  }
  return boxes;
}

}  // namespace voxmill
