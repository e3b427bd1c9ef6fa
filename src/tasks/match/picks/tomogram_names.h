#pragma once

#include <set>
#include <string>
#include <vector>

namespace voxmill::matching {

/// The place of the first dot, from `from` on, that no digit follows: "tomo.2" has no ending.
std::size_t first_ending(std::string_view name, std::size_t from = 0);

/// The name of the tilt series that RELION or Warp has made the file of this stem from: "TS_01" of
/// "rec_TS_01", "rec_TS_01_half1" and "TS_01_10.00Apx". Any other stem stays as it is.
std::string series_name(std::string_view stem);

/// Those of the `listed` names in a file of picks that stand for a tomogram, by the first of its
/// `own` names that has any.
std::set<std::string> names_of_tomogram(const std::vector<std::string>& own,
                                        const std::set<std::string>& listed);

}  // namespace voxmill::matching
