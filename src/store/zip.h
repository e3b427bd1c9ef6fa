#pragma once

#include <functional>

#include "store/store.h"

namespace voxmill {

inline constexpr std::uint64_t most_zip_entries = 10'000'000;

/// Whether a file begins as a zip archive does.
bool is_zip(const Path& path);

/// The archive that `path` is, or that it leads into, as "plate.ozx/A/1" does. Empty if none.
Path archive_of(const Path& path);

/// Whether `path` is a URL or a folder, or is or leads into an archive.
bool can_be_store(const Path& path);

/// Opens a URL, a folder, a zip archive or a folder in one for reading. An archive that holds
/// nothing but one folder stands for that folder.
StorePtr open_store(const Path& path);

/// Throws if `path` lies in an archive, which cannot be changed in place.
void require_folder(const Path& path);

/// Packs all below `folder` without compression: the files that `comes_first` picks by their names,
/// breadth first, and then the rest. `progress` gets the fraction that is done, and may throw.
void write_zip(const Path& folder, const Path& archive, std::string_view comment,
               const std::function<bool(std::string_view)>& comes_first,
               const std::function<void(double)>& progress);

}  // namespace voxmill
