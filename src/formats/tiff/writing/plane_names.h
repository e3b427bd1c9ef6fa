#pragma once

#include <string>
#include <vector>

#include "base/box.h"

namespace voxmill {

/// The names of the files in a folder of planes, as a pattern such as slice_{z:04}.tif gives them.
class PlaneNames {
 public:
  /// Whether a name has a field in braces, such as {} or {i:04}, be that a valid one or not.
  static bool has_field(std::string_view name);
  /// Whether a name has a field for t, c or z. Without one, its braces are a part of it.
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
