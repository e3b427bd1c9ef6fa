#pragma once

#include <set>
#include <string>
#include <vector>

namespace voxmill::matching {

/// In a path, this stands for the name of a tomogram.
inline constexpr std::string_view name_mark = "{name}";

std::string with_name(std::string path, const std::string& name);

/// Finds the first dot, from `from` on, that no digit follows. So "tomo.2" has no ending.
std::size_t first_ending(std::string_view name, std::size_t from = 0);

/// Returns the name of the tilt series that RELION or Warp made a file from. That is "TS_01" for
/// "rec_TS_01", "rec_TS_01_half1" and "TS_01_10.00Apx". Any other stem stays as it is.
std::string series_name(std::string_view stem);

/// Finds the `listed` names of a file of picks that stand for one tomogram. The tomogram's `own`
/// names are tried in turn, until one matches.
std::set<std::string> names_of_tomogram(const std::vector<std::string>& own,
                                        const std::set<std::string>& listed);

}  // namespace voxmill::matching
