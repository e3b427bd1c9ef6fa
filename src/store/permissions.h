#pragma once

#include "base/file.h"

namespace voxmill {

/// Gives `fresh` the mode, owner, group and access control lists of `old`, which it is to replace,
/// as far as this user and the file system allow. Within a folder, each entry gets those of the old
/// entry of its name, or else of the last old file or folder. A folder stays open to its owner.
void keep_permissions(const Path& old, const Path& fresh);

}  // namespace voxmill
