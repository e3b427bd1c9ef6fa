// One volume from many TIFF files.

#include <glob.h>

#include "base/error.h"
#include "formats/tiff.h"
#include "formats/tiff_stack.h"

namespace voxmill {
namespace {

constexpr std::string_view digits = "0123456789";

/// Hidden files are left out: macOS puts a "._" twin beside each file that it copies.
bool is_plane_file(const Path& path) {
  const std::string ending = to_lower(path.extension().native());
  if (path.filename().native().starts_with('.') || is_folder(path)) return false;
  if (ending == ".tif" || ending == ".tiff" || ending == ".btf" || ending == ".tf8") return true;
  return is_file(path) && has_tiff_signature(File::open(path).read_start(4));
}

/// The one number in which two names differ, in each of them.
std::optional<std::pair<Index, Index>> differing_numbers(std::string_view a, std::string_view b) {
  std::size_t start = std::ranges::mismatch(a, b).in1 - a.begin();
  while (start > 0 && digits.find(a[start - 1]) != std::string_view::npos) --start;
  const std::size_t a_end = std::min(a.find_first_not_of(digits, start), a.size());
  const std::size_t b_end = std::min(b.find_first_not_of(digits, start), b.size());
  const auto first = to_integer(a.substr(start, a_end - start));
  const auto second = to_integer(b.substr(start, b_end - start));
  if (!first || !second || a.substr(a_end) != b.substr(b_end)) return std::nullopt;
  return std::pair(*first, *second);
}

void check_numbering(const std::vector<Path>& files, std::vector<std::string>& notes) {
  constexpr std::size_t most_named = 5;
  std::vector<std::string> gaps;
  std::optional<std::size_t> irregular;
  for (std::size_t i = 1; i < files.size(); ++i) {
    const auto numbers = differing_numbers(files[i - 1].native(), files[i].native());
    if (!numbers || numbers->first == numbers->second) {
      irregular = irregular.value_or(i);
    } else if (const auto [before, after] = *numbers; after > before + 1) {
      gaps.push_back(fmt::format("{} (between {} and {})",
                                 after == before + 2
                                     ? fmt::to_string(before + 1)
                                     : fmt::format("{} to {}", before + 1, after - 1),
                                 files[i - 1].filename().native(), files[i].filename().native()));
    }
  }
  if (!gaps.empty()) {
    const std::size_t more = gaps.size() - std::min(gaps.size(), most_named);
    gaps.resize(gaps.size() - more);
    notes.push_back(
        fmt::format("the numbering has a gap, and the planes close up over it. Missing: {}{}.",
                    fmt::join(gaps, ", "), more > 0 ? fmt::format(" and {} more", more) : ""));
  }
  if (irregular) {
    notes.push_back(fmt::format(
        "the names do not count up in one number ({} follows {}), yet all files are stacked along "
        "one axis. To choose among them, pass a quoted pattern.",
        files[*irregular].filename().native(), files[*irregular - 1].filename().native()));
  }
}

std::vector<Index> sizes_of(const TiffStack& stack) {
  std::vector<Index> sizes;
  for (const PageDimension& outer : stack.outer) sizes.push_back(outer.size);
  return sizes;
}

/// The files make a new first axis: z, or time if each file has planes of its own.
void add_file_axis(TiffStack& stack) {
  std::string taken = stack.format.samples > 1 ? "c" : "";
  for (const PageDimension& outer : stack.outer)
    taken += outer.dimension.letter != 0 ? outer.dimension.letter : 'z';
  const std::string_view wanted = "ztc";
  const std::size_t free = wanted.find_first_not_of(taken);
  const char letter = free == std::string_view::npos ? '\0' : wanted[free];
  stack.outer.insert(stack.outer.begin(),
                     {letter == 'z' ? stack.z : Dimension{letter}, std::ssize(stack.files)});
}

StoredImage open_series(std::vector<Path> files) {
  std::ranges::sort(
      files, [](const Path& a, const Path& b) { return natural_less(a.native(), b.native()); });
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
  stack.files = files;
  for (std::size_t i = 1; i < files.size(); ++i) {
    const TiffStack next = read_tiff_stack(files[i]);
    if (sizes_of(next) != sizes || next.files.size() > 1) {
      fail(ErrorKind::mismatch,
           "{} has {}, and {} has {} or arranges them otherwise. All files must be alike.",
           files[i].native(), counted(std::ssize(next.pages), "page"), files[0].filename().native(),
           first_pages);
    }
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
  if (files.size() > 1 || stack.outer.empty()) add_file_axis(stack);
  check_numbering(files, stack.notes);
  return to_image(std::move(stack));
}

}  // namespace

StoredImage open_tiff_folder(const Path& folder) {
  std::vector<Path> files;
  for (const std::string& name : list_folder(folder)) {
    if (is_plane_file(folder / name)) files.push_back(folder / name);
  }
  if (files.empty())
    fail(ErrorKind::unsupported, "the folder holds neither Zarr metadata nor TIFF files.");
  return open_series(std::move(files));
}

StoredImage open_tiff_pattern(const Path& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> release(&found, &globfree);
  std::vector<Path> files;
  if (::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) == 0) {
    for (const char* const name : std::span(found.gl_pathv, found.gl_pathc)) {
      if (is_plane_file(name)) files.emplace_back(name);
    }
  }
  if (files.empty())
    fail(ErrorKind::not_found, "no TIFF file has this name or matches it as a pattern.");
  return open_series(std::move(files));
}

}  // namespace voxmill
