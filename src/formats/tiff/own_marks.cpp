#include "formats/tiff/own_marks.h"

#include <set>

#include "base/error.h"
#include "formats/tiff/file.h"

namespace voxmill {

bool is_own_tiff(const Path& file) {
  try {
    return is_file(file) && TiffFile(file).tags().software == own_tiff_software;
  } catch (const Error& error) {
    if (!is_fault_of_input(error)) throw;
    return false;
  }
}

std::string name_of_reduced_page(std::string_view method) {
  return fmt::format("reduced by {}", method);
}

std::string name_of_plane_file(std::span<const int> axes, const Shape& position) {
  std::vector<std::string> words;
  for (const int axis : axes)
    words.push_back(fmt::format("{}={}", axis_names[axis], position.at(axis)));
  return fmt::to_string(fmt::join(words, " "));
}

std::vector<NamedAxis> find_marked_grid(const std::vector<std::string>& page_names) {
  std::string first_letters;
  std::vector<Index> before;
  std::array<std::set<Index>, 3> values;
  for (const std::string& name : page_names) {
    std::string letters;
    std::vector<Index> place;
    for (const std::string_view word : split(name, ' ')) {
      if (word.find_first_of("tcz") != 0 || word.find('=') != 1) return {};
      const auto number = to_integer(word.substr(2));
      if (!number || letters.find(word[0]) != std::string::npos) return {};
      values.at(letters.size()).insert(place.emplace_back(*number));
      letters += word[0];
    }
    if (before.empty()) first_letters = letters;
    if (letters != first_letters || place <= before) return {};
    before = std::move(place);
  }
  std::vector<NamedAxis> grid;
  Index combinations = 1;
  for (std::size_t i = 0; i < first_letters.size(); ++i) {
    const Index size = std::ssize(values.at(i));
    if (size > 1) grid.push_back({first_letters[i], size});
    combinations *= size;
  }
  if (combinations != std::ssize(page_names)) return {};
  return grid;
}

}  // namespace voxmill
