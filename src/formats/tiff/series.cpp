// This file makes one volume from many TIFF files.

#include <set>

#include "base/error.h"
#include "formats/name_grid.h"
#include "formats/series.h"
#include "formats/tiff/own_marks.h"
#include "formats/tiff/stack.h"
#include "volume/units.h"

namespace voxmill {
namespace {

std::vector<Index> sizes_of(const TiffStack& stack) {
  std::vector<Index> sizes;
  for (const PageDimension& outer : stack.outer) sizes.push_back(outer.size);
  return sizes;
}

/// Returns the letters of the axes that each file has on its own.
std::string own_letters(const TiffStack& stack) {
  std::string letters{stack.y.letter, stack.x.letter};
  for (const PageDimension& outer : stack.outer)
    letters += outer.dimension.letter != 0 ? outer.dimension.letter : 'z';
  return letters;
}

/// Returns the letters of the stack's dimensions in the order of its files, as the option `axes`
/// takes them.
std::string stored_letters(const TiffStack& stack) {
  std::vector<Dimension> all;
  for (const PageDimension& outer : stack.outer) all.push_back(outer.dimension);
  const PageFormat& format = stack.format;
  if (format.samples > 1) std::erase_if(all, [](const Dimension& d) { return d.letter == 'c'; });
  if (format.samples > 1 && !format.interleaved) all.push_back({'c'});
  all.insert(all.end(), {stack.y, stack.x});
  if (format.interleaved) all.push_back({'c'});
  if (all.size() > rank) return std::string(axis_names);  // to_image refuses such a stack.
  name_dimensions(all);
  std::string letters;
  for (const Dimension& dimension : all) letters += dimension.letter;
  return letters;
}

/// Returns why the files cannot make the axes that their names label, or else an empty string.
std::string find_clash(const TiffStack& stack, const std::vector<NamedAxis>& grid, bool is_marked) {
  // A long run of numbers after a C is more likely a sample's name and its planes.
  constexpr Index most_channels = 128;
  const std::string taken = own_letters(stack) + (stack.format.samples > 1 ? "c" : "");
  for (const auto& [letter, size] : grid) {
    if (taken.find(letter) != std::string::npos)
      return fmt::format("the files' names count along {}, which each file has too", letter);
    if (letter == 'c' && size > most_channels && !is_marked)
      return fmt::format("the files' names count {} channels", size);
  }
  return "";
}

/// Adds the axes of `grid`. Returns false, with nothing changed, if the user has named others.
bool add_named_axes(TiffStack& stack, const std::vector<NamedAxis>& grid, std::string_view named) {
  const std::vector<PageDimension> own = stack.outer;
  std::string letters;
  for (const auto& [letter, size] : grid) {
    const Dimension& stated = letter == 'z' ? stack.z : stack.t;
    stack.outer.insert(stack.outer.begin() + std::ssize(letters),
                       {letter == 'c' ? Dimension{letter} : stated, size});
    letters += letter;
  }
  const std::string all = stored_letters(stack);
  if (named.empty() || (named.size() == all.size() && to_lower(named).starts_with(letters)))
    return true;
  if (named.size() == all.size() && grid.size() > 1)
    fail(ErrorKind::invalid_argument, "by the files' names the axes are '{}', not '{}'.", all,
         named);
  stack.outer = own;
  return false;
}

/// Adds a first axis that runs over the files: z, or time if each file has planes of its own.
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

/// Returns the place that a file of a folder of planes states, if voxmill wrote it.
std::string own_page_name(const TiffStack& file) {
  return file.tags.software == own_tiff_software ? file.tags.page_name : "";
}

/// If the names count channels and each file describes its own, the stack gets those of all.
void gather_channels(TiffStack& stack, const std::vector<NamedAxis>& grid) {
  Index stride = std::ssize(stack.files);
  for (const auto& [letter, size] : grid) {
    stride /= size;
    if (letter != 'c' || stack.channels.size() != 1) continue;
    for (Index c = 1; c < size; ++c) {
      const std::vector<Channel> own = read_tiff_stack(stack.files[c * stride]).channels;
      stack.channels.push_back(own.size() == 1 ? own[0] : Channel());
    }
  }
}

/// Gives the files their axes. A detector's frames make one axis, whatever their names.
void arrange_files(TiffStack& stack, const std::vector<std::string>& page_names,
                   const OpenRequest& request) {
  const std::vector<Path>& files = stack.files;
  const bool by_names = request.purpose == Purpose::volume && files.size() > 1;
  const bool adds_axes = by_names && !stack.continues_in_time;
  auto grid = adds_axes ? find_marked_grid(page_names) : std::vector<NamedAxis>();
  const bool is_marked = !grid.empty();
  if (adds_axes && !is_marked) grid = find_name_grid(files);
  if (!grid.empty() && request.options.axes.empty())
    std::erase_if(stack.outer, [](const PageDimension& outer) { return outer.size == 1; });
  std::string cause = find_clash(stack, grid, is_marked);
  if (!grid.empty() && cause.empty() && add_named_axes(stack, grid, request.options.axes)) {
    gather_channels(stack, grid);
    cause = check_grid_numbering(files, grid, stack.notes);
  } else {
    if (!stack.continues_in_time && (files.size() > 1 || stack.outer.empty())) add_file_axis(stack);
    check_numbering(files, stack.notes);
    if (adds_axes && cause.empty()) cause = find_mixed_names(files);
    if (by_names && cause.empty()) cause = find_missing_number(files);
  }
  if (!cause.empty()) stack.doubt = doubt_about_names(files, cause, stored_letters(stack));
}

/// The metadata of the first file has chosen the files. None that were asked for may be dropped.
void check_files_from_metadata(TiffStack& stack, const std::vector<Path>& files) {
  std::set<Path> used;
  for (const Path& file : stack.files) used.insert(file.filename());
  used.insert(stack.metadata_file.filename());
  const auto stray = std::ranges::find_if(
      files, [&](const Path& file) { return !used.contains(file.filename()); });
  if (stray != files.end()) {
    fail(ErrorKind::unsupported,
         "{} is no part of the {} that {} belongs to. Name one of the files, and its set is read.",
         stray->filename().native(), stack.dialect_name, files[0].filename().native());
  }
  if (stack.files.size() > files.size()) {
    stack.notes.push_back(
        make_warning("more_files_read",
                     "the metadata of {} names {} files, and those are read; {} were asked for.",
                     files[0].filename().native(), stack.files.size(), files.size()));
  }
}

/// Whether the pixel sizes of two files differ by more than the fraction `share`. With 0, any
/// difference counts.
bool pixels_differ(const TiffStack& a, const TiffStack& b, double share) {
  const auto differ = [share](const Dimension& p, const Dimension& q) {
    if (share == 0) return p.scale != q.scale || p.unit != q.unit;
    const auto ratio = length_ratio(p.unit, q.unit);
    return ratio && p.scale && q.scale && std::abs(*p.scale * *ratio / *q.scale - 1) > share;
  };
  return differ(a.x, b.x) || differ(a.y, b.y);
}

}  // namespace

StoredImage open_tiff_series(const std::vector<Path>& files, const OpenRequest& request) {
  const bool as_stored = !request.options.axes.empty();
  TiffStack stack = read_tiff_stack(files[0], request.image, files, as_stored);
  const bool one_of_several = request.image || !stack.images.empty();
  if (stack.files_from_metadata && !one_of_several) check_files_from_metadata(stack, files);
  if (stack.files_from_metadata || (one_of_several && files.size() == 1))
    return to_image(std::move(stack), request.options.level);
  std::vector<Index> sizes = sizes_of(stack);
  const std::size_t first_pages = stack.pages.size();
  bool sizes_differ = false;
  check_plane_count(std::ssize(stack.pages) * std::ssize(files));
  require_own_pages(stack, files[0]);
  stack.files = files;
  std::vector<std::string> page_names{own_page_name(stack)};
  for (std::size_t i = 1; i < files.size(); ++i) {
    const TiffStack next = read_tiff_stack(files[i], {}, {}, as_stored);
    if (one_of_several || !next.images.empty()) {
      fail(ErrorKind::unsupported, "{} holds several images. Convert the files one by one.",
           files[one_of_several ? 0 : i].native());
    }
    if (stack.continues_in_time && next.continues_in_time) {
      sizes[0] = next.outer[0].size;
      stack.outer[0].size += sizes[0];
    }
    if (sizes_of(next) != sizes || next.files.size() > 1 ||
        next.continues_in_time != stack.continues_in_time) {
      fail(ErrorKind::mismatch,
           "{} has {}, and {} has {} or arranges them otherwise. All files must be alike.",
           files[i].native(), counted(std::ssize(next.pages), "page"), files[0].filename().native(),
           first_pages);
    }
    require_own_pages(next, files[i]);
    page_names.push_back(own_page_name(next));
    if (stack.folded_axis.empty()) stack.folded_axis = next.folded_axis;
    if (request.purpose == Purpose::volume && request.options.voxel_size.empty() &&
        pixels_differ(next, stack, 0.02)) {
      fail(ErrorKind::mismatch,
           "{} states another pixel size than {}. To stack them all the same, pass `voxel_size=`.",
           files[i].filename().native(), files[0].filename().native());
    }
    if (pixels_differ(next, stack, 0) && request.options.voxel_size.empty() &&
        !std::exchange(sizes_differ, true)) {
      stack.notes.push_back(
          make_warning("pixel_sizes_differ",
                       "{} states another pixel size than {}, whose size is taken for all.",
                       files[i].filename().native(), files[0].filename().native()));
    }
    for (const TiffPage& page : next.pages) stack.append(next, page, static_cast<std::int32_t>(i));
  }
  // Planes that were split off a stack need no warning when they are stacked again.
  if (first_pages == 1 && files.size() > 1)
    std::erase_if(stack.notes, [](const Remark& note) { return note.code == "split_off_plane"; });
  stack.name.clear();
  // Without a spacing, z counts planes, and a height means nothing along it.
  if (!stack.z.scale) stack.z.translation = 0;
  arrange_files(stack, page_names, request);
  return to_image(std::move(stack), request.options.level);
}

}  // namespace voxmill
