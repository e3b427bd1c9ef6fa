#pragma once

#include "text/saved_text.h"

// Numbers as people type them, and as spreadsheets save them in any language.

namespace voxmill {

/// Rewrites a number for `to_real`: any dash becomes a minus, a decimal comma becomes a point, and
/// a plus sign is dropped. So are marks between thousands, where they can be nothing else.
std::string plain_number(std::string_view text);

/// Returns the value of such a number, or nothing if the text is not a finite number.
std::optional<double> saved_number(std::string_view text);

/// Returns the numbers of each line, which blanks, semicolons or commas separate. Comments and a
/// header are skipped. Throws for other text, for what may be a damaged first row, and if there is
/// no number. If the header gives a column after the first one of `keys` as its name, only that
/// column is returned; see CsvTable::key_of.
std::vector<std::vector<double>> read_numbers(std::string_view text,
                                              const std::vector<std::string_view>& keys = {});

/// Reads a file by the same rules, which must have one number on each line. NaN is allowed, as the
/// mark of a missing value. Errors name the file.
std::vector<double> read_number_list(const Path& path);

}  // namespace voxmill
