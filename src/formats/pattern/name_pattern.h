#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/box.h"

namespace voxmill {

/// What a part of a pattern stands for. The first three have the numbers of their axes.
enum class NamePart : std::uint8_t { t, c, z, field, well, row, column, any, text };

/// Where a file belongs by its name. What the pattern does not have is 0 or empty.
struct NamedPlace {
  Index row = 0;     ///< Row A is 1.
  Index column = 0;  ///< It counts from 1.
  Index field = 0;
  Index t = 0;
  Index z = 0;
  bool is_clock_time = false;  ///< Whether `t` is in seconds, from a text such as "00d04h30m".
  /// The texts for t, c and z as the name has them.
  std::array<std::string, 3> texts;
};

/// A pattern of names, such as "TimePoint_{t}/{}_{well}_s{field}_w{c}.tif".
///
/// A number takes all digits that stand together, unless it has a width, as in {z:03}. No part
/// reaches across a slash. The case of the ending does not count, and a GUID that directly follows
/// a value is passed over, as ImageXpress puts one after the channel's number.
class NamePattern {
 public:
  /// Throws `bad_pattern` for a text that is no pattern.
  explicit NamePattern(std::string_view text);

  bool has(NamePart part) const;
  /// The number of folders that the files lie below the one that is searched.
  int depth() const { return depth_; }

  /// Returns nothing if the name does not fit. Throws `ambiguous_name` if it fits in two ways that
  /// put the file in different places.
  std::optional<NamedPlace> match(std::string_view name) const;

  /// Returns a name that fits, with other texts for t, c and z.
  std::string with_texts(std::string_view name, const std::array<std::string, 3>& texts) const;

  struct Token {
    NamePart part = NamePart::text;
    std::string text;
    std::size_t width = 0;  ///< The number of digits, or 0 for any.
  };

 private:
  void check_parts(std::string_view text) const;

  std::vector<Token> tokens_;
  int depth_ = 0;
};

}  // namespace voxmill
