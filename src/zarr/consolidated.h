#pragma once

#include "zarr/node.h"

// Consolidated metadata: the copies that a group keeps of the metadata of all below it. They are
// .zmetadata in version 2, and the member consolidated_metadata of zarr.json in version 3.

namespace voxmill::zarr {

/// Reads the nodes at `keys` anew into `copies`, which are those of the group at the store's root.
void refresh_copies(const Store& store, int format, Json& copies,
                    const std::vector<std::string>& keys);

/// Likewise in the store, in one durable step, if its root `group` keeps copies.
void update_copies(const Store& store, Node group, const std::vector<std::string>& keys);

/// Before many nodes in `folder` change. That group and those above it go without their copies,
/// which would be untrue meanwhile and are too large to write again for each change. Each keeps
/// them in a file that no reader looks at, so they outlast a kill.
void set_copies_aside(const Path& folder);

/// Puts back the copies that were set aside, by this run or by one that was killed. `members` gives
/// the keys, from `folder`, of the nodes that may have changed or have had changes below them. It
/// is called only if there are copies. With `has_changed`, copies that are in place follow too.
void restore_copies(const Path& folder, bool has_changed,
                    const std::function<std::vector<std::string>()>& members);

}  // namespace voxmill::zarr
