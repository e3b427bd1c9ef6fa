#pragma once

#include <string>

namespace voxmill {

/// Something that voxmill tells its user. Programs should go by the code, as the text may change.
struct Remark {
  std::string code;  ///< The kind of remark, such as "no_voxel_size".
  std::string text;
  /// The option that the text points to, as "overwrite" or "memory=48M"; empty if there is none.
  std::string option;
  /// Whether it says that an input is doubtful, or that a result is probably not what was meant.
  bool is_warning = false;

  /// A remark can stand wherever its text is wanted.
  operator const std::string&() const { return text; }  // NOLINT(*-explicit-constructor)
};

}  // namespace voxmill
