#pragma once

#include "base/text.h"
#include "voxmill/remark.h"

// The engine names no flag and no keyword. Its format strings put an option between backticks, and
// the front end words that in its own way:
//
//   `overwrite`           --overwrite              overwrite=True
//   `voxel_size=`         --voxel-size             voxel_size=
//   `skip_frames={}:{}`   --skip-frames 3:6        skip_frames=slice(3, 6)
//   `stats store`         voxmill stats --store    statistics(store=True)
//
// Only the format string is searched for backticks, so users' text is never reworded.

namespace voxmill {

/// An option, as a message names it.
struct Mention {
  std::string_view command;  ///< Empty for an option of the call that is running.
  std::string_view name;
  std::optional<std::string_view> value;  ///< As the command takes it. A switch has none.
};

/// A front end calls this once, before anything else. Until then, options read as C++ sets them.
void set_wording(std::string (*wording)(const Mention&));

/// The text of a format string, which each version of fmt gives in another way.
template <class Format>
fmt::string_view text_of_format(const Format& format) {
#if FMT_VERSION >= 100000
  return format.get();
#else
  return format;
#endif
}

/// The remark with this formatted text, which points to the first option in it.
Remark format_remark(std::string_view code, fmt::string_view format, fmt::format_args args);

/// Formats a part of a message that names options.
template <class... Args>
std::string phrase(fmt::format_string<Args...> format, Args&&... args) {
  return format_remark({}, text_of_format(format), fmt::make_format_args(args...)).text;
}

/// A note says what a call has done or chosen.
template <class... Args>
Remark make_note(std::string_view code, fmt::format_string<Args...> format, Args&&... args) {
  return format_remark(code, text_of_format(format), fmt::make_format_args(args...));
}

/// A warning says that an input is doubtful, or that a result is probably not what was meant.
template <class... Args>
Remark make_warning(std::string_view code, fmt::format_string<Args...> format, Args&&... args) {
  Remark remark = format_remark(code, text_of_format(format), fmt::make_format_args(args...));
  remark.is_warning = true;
  return remark;
}

/// The same remark, with "name: " before its text.
Remark about(std::string_view name, Remark remark);

}  // namespace voxmill
