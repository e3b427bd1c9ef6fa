// An OME-TIFF keeps the coarser levels of each plane as SubIFDs of its page.

#include "base/error.h"
#include "formats/tiff/own_marks.h"
#include "formats/tiff/stack.h"

namespace voxmill {
namespace {

/// No level can be halved more often than this.
constexpr std::size_t most_sub_pages = 32;

/// A level, as its first plane shows it.
struct SubPage {
  std::size_t index = 0;  ///< Its place among the SubIFDs.
  PageFormat format;
  Dimension y;
  Dimension x;
  double resolution = 0;  ///< That along the image's longer side.
  Index factor = 0;       ///< The whole factor from the level before, or 0 if there is none.
};

bool is_divided(Index finer, Index coarser, Index factor) {
  return coarser == ceil_div(finer, factor) || coarser == std::max<Index>(finer / factor, 1);
}

/// Several factors can explain small sizes, so the resolutions and the level before are asked
/// first.
Index find_level_factor(const SubPage& finer, const SubPage& coarser) {
  const PageFormat& from = finer.format;
  const PageFormat& to = coarser.format;
  const double by_size = static_cast<double>(std::max(from.width, from.height)) /
                         static_cast<double>(std::max(to.width, to.height));
  const double by_resolution = coarser.resolution > 0 ? finer.resolution / coarser.resolution : 0;
  for (const double guess : {by_resolution, static_cast<double>(finer.factor), by_size}) {
    const Index factor = guess >= 1.5 && guess < 0x1p40 ? std::llround(guess) : 0;
    if (factor > 0 && is_divided(from.width, to.width, factor) &&
        is_divided(from.height, to.height, factor))
      return factor;
  }
  return 0;
}

Dimension coarsened(Dimension dimension, Index finer, Index coarser, Index factor, bool strided) {
  const double ratio = factor > 0 && finer > 1
                           ? static_cast<double>(factor)
                           : static_cast<double>(finer) / static_cast<double>(coarser);
  const double scale = dimension.scale.value_or(1);
  if (!strided) dimension.translation += scale * (ratio - 1) / 2;
  dimension.scale = scale * ratio;
  return dimension;
}

bool can_be_level_after(const PageFormat& finer, PageFormat coarser) {
  const bool is_smaller =
      coarser.width <= finer.width && coarser.height <= finer.height && coarser != finer;
  coarser.width = finer.width;
  coarser.height = finer.height;
  return is_smaller && coarser == finer;
}

/// Lists the levels from the finest on. One that cannot be read ends the list, unless `wanted` is
/// that level or a later one.
std::vector<SubPage> list_sub_pages(const TiffStack& stack, Index wanted) {
  std::vector<SubPage> levels{{0, stack.format, stack.y, stack.x}};
  const auto first = std::ranges::find_if_not(stack.pages, &TiffPage::is_missing);
  if (!stack.may_have_levels || first == stack.pages.end() ||
      std::ranges::any_of(stack.pages, [](const TiffPage& page) {
        return !page.is_missing() && !page.has_sub_pages;
      }))
    return levels;
  const auto resolution = [&](const TiffTags& tags) {
    return stack.format.width >= stack.format.height ? tags.x_resolution : tags.y_resolution;
  };
  levels[0].resolution = resolution(stack.tags);
  try {
    TiffFile file(stack.files[first->file], first->directory);
    const std::vector<std::uint64_t> directories = file.sub_pages();
    for (std::size_t i = 0; i < std::min(directories.size(), most_sub_pages); ++i) {
      file.go_to(directories[i]);
      const SubPage finer = levels.back();
      SubPage level{i, file.format()};
      if (!can_be_level_after(finer.format, level.format)) continue;
      const TiffTags tags = file.tags();
      const bool strided = tags.page_name == name_of_reduced_page("stride");
      level.resolution = resolution(tags);
      level.factor = find_level_factor(finer, level);
      level.y = coarsened(finer.y, finer.format.height, level.format.height, level.factor, strided);
      level.x = coarsened(finer.x, finer.format.width, level.format.width, level.factor, strided);
      levels.push_back(level);
    }
  } catch (const Error& error) {
    if (!is_fault_of_input(error) || wanted >= std::ssize(levels)) throw;
  }
  return levels;
}

void descend_to(TiffStack& stack, const SubPage& level) {
  stack.format = level.format;
  stack.y = level.y;
  stack.x = level.x;
  stack.segments = {};
  std::optional<TiffFile> file;
  std::int32_t open_file = -1;
  for (TiffPage& page : stack.pages) {
    if (page.is_missing()) continue;
    if (std::exchange(open_file, page.file) != page.file || !file)
      file.emplace(stack.files[page.file], page.directory);
    file->go_to(page.directory);
    const std::vector<std::uint64_t> directories = file->sub_pages();
    if (level.index < directories.size()) file->go_to(directories[level.index]);
    if (file->format() != level.format) {
      fail(ErrorKind::corrupt, "{}: page {} lacks the level of {} that the first page has.",
           stack.files[page.file].native(), page.number + 1, level.format.describe());
    }
    Segments segments;
    page = file->locate(level.format, segments);
    page.file = open_file;
    stack.segments.widen(segments);
  }
}

}  // namespace

std::vector<TiffLevel> choose_level(TiffStack& stack, int level) {
  const std::vector<SubPage> found = list_sub_pages(stack, level);
  if (level >= std::ssize(found)) {
    fail(ErrorKind::mismatch, "there is no level {}: the image has {}, counted from 0.", level,
         counted(std::ssize(found), "level"));
  }
  if (level > 0) descend_to(stack, found[level]);
  std::vector<TiffLevel> levels;
  if (found.size() == 1) return levels;
  for (const SubPage& each : found)
    levels.push_back({{each.y, each.format.height}, {each.x, each.format.width}});
  return levels;
}

}  // namespace voxmill
