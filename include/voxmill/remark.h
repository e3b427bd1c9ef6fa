#pragma once

#include <string>
#include <utility>

namespace voxmill {

/// Something that voxmill tells its user. Programs should go by the code, as the text may change.
struct Remark {
  std::string code;  ///< The kind of remark, such as "no_voxel_size".
  std::string text;
  /// The option that the text points to, as "overwrite" or "memory=48M"; empty if there is none.
  std::string option;
  /// Whether it says that an input is doubtful, or that a result is probably not what was meant.
  bool is_warning = false;

  // TRANSITION: to be deleted once every remark has a code.
  Remark() = default;
  Remark(std::string uncoded) : text(std::move(uncoded)) {}  // NOLINT
  Remark(const char* uncoded) : text(uncoded) {}             // NOLINT
  Remark(std::string c, std::string t, std::string o, bool w)
      : code(std::move(c)), text(std::move(t)), option(std::move(o)), is_warning(w) {}

  /// A remark can stand wherever its text is wanted.
  operator const std::string&() const { return text; }  // NOLINT(*-explicit-constructor)
};

}  // namespace voxmill
