#pragma once

#include "base/file.h"

namespace voxmill {

/// Gives `fresh`, which is to replace `old`, its mode, owner, group and access control lists, as
/// far as this user and the file system allow. In a folder each entry takes after the old one of
/// its name, or else after the last old one of its kind. A folder stays open to its owner.
void keep_permissions(const Path& old, const Path& fresh);

}  // namespace voxmill
