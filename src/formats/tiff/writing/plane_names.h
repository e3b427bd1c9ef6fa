#pragma once

#include <string>
#include <vector>

#include "base/box.h"

namespace voxmill {

/// The names of the files in a folder of planes, as a pattern such as slice_{z:04}.tif gives them.
class PlaneNames {
 public:
  /// Whether a name has a field in braces, be that a valid one or not.
  static bool is_pattern(std::string_view name);

  /// Throws for a field that is not t, c or z, and if two planes could get one name.
  explicit PlaneNames(std::string_view pattern);

  /// The axes that the names count, in the order of their fields.
  std::vector<int> axes() const;
  std::string name_of(const Shape& position) const;
  /// Whether the name is that of some position, with any number of leading zeros.
  bool matches(std::string_view name) const;

 private:
  struct Field {
    std::string text_before;
    int axis = 0;
    Index digits = 1;
  };

  std::vector<Field> fields_;
  std::string ending_;
};

}  // namespace voxmill
