// One volume from many TIFF files.

#include "base/error.h"
#include "formats/name_grid.h"
#include "formats/series.h"
#include "formats/tiff.h"
#include "formats/tiff_stack.h"

namespace voxmill {
namespace {

std::vector<Index> sizes_of(const TiffStack& stack) {
  std::vector<Index> sizes;
  for (const PageDimension& outer : stack.outer) sizes.push_back(outer.size);
  return sizes;
}

/// The axes that the pages of each file have.
std::string own_letters(const TiffStack& stack) {
  std::string letters{stack.y.letter, stack.x.letter};
  for (const PageDimension& outer : stack.outer)
    letters += outer.dimension.letter != 0 ? outer.dimension.letter : 'z';
  return letters;
}

/// The files make the axes that their names label, if the user has named so many. Otherwise this
/// returns false, and at most adds a note.
bool add_named_axes(TiffStack& stack, const SeriesRequest& request) {
  const std::string taken = own_letters(stack);
  if (request.purpose == Purpose::frames || stack.format.samples > 1) return false;
  const std::vector<NamedAxis> grid = find_name_grid(stack.files);
  std::vector<PageDimension> axes;
  std::string letters;
  for (const auto& [letter, size] : grid) {
    if (taken.find(letter) != std::string::npos) return false;
    axes.push_back({letter == 'z' ? stack.z : Dimension{letter}, size});
    letters += letter;
  }
  if (axes.empty()) return false;
  const std::string all = letters + taken.substr(2) + taken.substr(0, 2);
  if (request.axes.empty()) {
    stack.notes.push_back(fmt::format(
        "the files' names count along {}. To make those axes of their own, pass --axes {}.",
        fmt::join(letters, " and "), all));
  }
  if (request.axes.size() != all.size()) return false;
  if (!to_lower(request.axes).starts_with(letters))
    fail(ErrorKind::invalid_argument, "by the files' names the axes are '{}', not '{}'.", all,
         request.axes);
  stack.outer.insert(stack.outer.begin(), axes.begin(), axes.end());
  check_grid_numbering(stack.files, grid, stack.notes);
  return true;
}

/// The files make a new first axis: z, or time if each file has planes of its own.
void add_file_axis(TiffStack& stack) {
  const std::string taken = own_letters(stack) + (stack.format.samples > 1 ? "c" : "");
  const std::string_view wanted = "ztc";
  const std::size_t free = wanted.find_first_not_of(taken);
  const char letter = free == std::string_view::npos ? '\0' : wanted[free];
  stack.outer.insert(stack.outer.begin(),
                     {letter == 'z' ? stack.z : Dimension{letter}, std::ssize(stack.files)});
}

/// The pages that were found for `file` must be its own.
void require_own_pages(const TiffStack& stack, const Path& file) {
  std::error_code ignored;
  if (stack.files[0] == file || equivalent(stack.files[0], file, ignored)) return;
  fail(ErrorKind::mismatch, "{}: its OME-XML describes {} alone. Name one of the files.",
       file.native(), stack.files[0].native());
}

}  // namespace

StoredImage open_tiff_series(const std::vector<Path>& files, const SeriesRequest& request) {
  TiffStack stack = read_tiff_stack(files[0]);
  if (stack.files.size() > 1) {
    // Its OME-XML has gathered the files already.
    if (stack.files.size() != files.size()) {
      stack.notes.push_back(
          fmt::format("the OME-XML of {} names {} files, and those are read; {} were asked for.",
                      files[0].filename().native(), stack.files.size(), files.size()));
    }
    return to_image(std::move(stack));
  }
  const std::vector<Index> sizes = sizes_of(stack);
  const std::size_t first_pages = stack.pages.size();
  bool sizes_differ = false;
  check_plane_count(std::ssize(stack.pages) * std::ssize(files));
  require_own_pages(stack, files[0]);
  stack.files = files;
  for (std::size_t i = 1; i < files.size(); ++i) {
    const TiffStack next = read_tiff_stack(files[i]);
    if (sizes_of(next) != sizes || next.files.size() > 1) {
      fail(ErrorKind::mismatch,
           "{} has {}, and {} has {} or arranges them otherwise. All files must be alike.",
           files[i].native(), counted(std::ssize(next.pages), "page"), files[0].filename().native(),
           first_pages);
    }
    require_own_pages(next, files[i]);
    const auto differs = [](const Dimension& a, const Dimension& b) {
      return a.scale != b.scale || a.unit != b.unit;
    };
    if ((differs(next.x, stack.x) || differs(next.y, stack.y)) &&
        !std::exchange(sizes_differ, true)) {
      stack.notes.push_back(
          fmt::format("{} states another pixel size than {}, whose size is taken for all.",
                      files[i].filename().native(), files[0].filename().native()));
    }
    for (const TiffPage& page : next.pages) stack.append(next, page, static_cast<std::int32_t>(i));
  }
  if (add_named_axes(stack, request)) return to_image(std::move(stack));
  if (files.size() > 1 || stack.outer.empty()) add_file_axis(stack);
  check_numbering(files, stack.notes);
  return to_image(std::move(stack));
}

bool is_tiff(const Path& path) {
  const std::string ending = to_lower(path.extension().native());
  if (ending == ".tif" || ending == ".tiff" || ending == ".btf" || ending == ".tf8") return true;
  return is_file(path) && has_tiff_signature(File::open(path).read_start(4));
}

}  // namespace voxmill
