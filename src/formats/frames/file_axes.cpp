#include "formats/frames/file_axes.h"

#include "base/error.h"
#include "formats/name_grid.h"
#include "formats/series.h"

namespace voxmill {
namespace {

/// Returns why the files cannot make the axes that their names label, or else an empty string.
std::string find_clash_with(std::string_view taken, const std::vector<NamedAxis>& grid) {
  // A long run of numbers after a C is more likely a sample's name and its planes.
  constexpr Index most_channels = 128;
  for (const auto& [letter, size] : grid) {
    if (taken.find(letter) != std::string::npos)
      return fmt::format("the files' names count along {}, which each file has too", letter);
    if (letter == 'c' && size > most_channels)
      return fmt::format("the files' names count {} channels", size);
  }
  return "";
}

}  // namespace

std::vector<Index> add_file_axes(StoredImage& image, const std::vector<Path>& files,
                                 const OpenRequest& request) {
  name_dimensions(image.dimensions);
  std::string own;
  for (const Dimension& dimension : image.dimensions) own += dimension.letter;
  const bool by_names = request.purpose == Purpose::volume && files.size() > 1;
  std::vector<NamedAxis> grid = by_names ? find_name_grid(files) : std::vector<NamedAxis>();
  std::string cause = find_clash_with(own, grid);
  std::string letters;
  for (const NamedAxis& axis : grid) letters += axis.letter;
  // Axes that the user names are followed, unless they would only swap those of the names.
  const std::string named = to_lower(request.options.axes);
  const bool are_as_many = named.size() == letters.size() + own.size();
  if (cause.empty() && are_as_many && grid.size() > 1 && !named.starts_with(letters)) {
    fail(ErrorKind::invalid_argument, "by the files' names the axes are '{}{}', not '{}'.", letters,
         own, request.options.axes);
  }
  if (!grid.empty() && cause.empty() && (named.empty() || are_as_many)) {
    cause = check_grid_numbering(files, grid, image.notes);
  } else {
    const std::string_view wanted = "ztc";
    const std::size_t free = wanted.find_first_not_of(own);
    if (free == std::string_view::npos)
      fail(ErrorKind::unsupported,
           "each file has five dimensions, so the files cannot be stacked.");
    letters = wanted.substr(free, 1);
    grid = {{letters[0], std::ssize(files)}};
    check_numbering(files, image.notes);
    if (by_names && cause.empty()) cause = find_mixed_names(files);
    if (by_names && cause.empty()) cause = find_missing_number(files);
  }
  if (!cause.empty()) image.doubt = doubt_about_names(files, cause, letters + own);
  std::vector<Index> lengths;
  for (const auto& [letter, size] : grid) {
    image.dimensions.insert(image.dimensions.begin() + std::ssize(lengths), {letter});
    lengths.push_back(size);
  }
  return lengths;
}

Shape shape_of_lengths(const std::vector<Index>& lengths, DType dtype) {
  if (std::ssize(lengths) > rank)
    fail(ErrorKind::unsupported, "the data has {} dimensions; at most {} are read.", lengths.size(),
         rank);
  Shape shape = ones;
  std::ranges::copy(lengths, shape.end() - std::ssize(lengths));
  check_size(shape, item_size(dtype));
  return shape;
}

}  // namespace voxmill
