#pragma once

#include "base/file.h"
#include "formats/pattern/name_pattern.h"

namespace voxmill {

struct FittingFile {
  std::string name;  ///< Its path within the folder.
  NamedPlace place;
};

/// Returns the files of a folder that fit a pattern. Hidden files, those that `ignore` matches and
/// those that are no images are passed over. Throws if any other file does not fit, or none does.
std::vector<FittingFile> find_fitting_files(const Path& folder, const NamePattern& pattern,
                                            const std::vector<std::string>& ignore);

/// Returns a sentence that says how to leave out one of two files that do not go together. It
/// chooses the thumbnail if there is one, and otherwise the first.
std::string advise_ignoring(std::string_view name, std::string_view other = {});

}  // namespace voxmill
