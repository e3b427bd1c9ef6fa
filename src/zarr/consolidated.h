#pragma once

#include "zarr/node.h"

// Consolidated metadata: the copies that a group keeps of the metadata of all below it. They are
// .zmetadata in version 2, and the member consolidated_metadata of zarr.json in version 3.

namespace voxmill::zarr {

/// Reads the nodes at `keys` anew into `copies`, which are those of the group at the store's root.
void refresh_copies(const Store& store, int format, Json& copies,
                    const std::vector<std::string>& keys);

/// Refreshes the stored copies of the store's root `group` in one durable step, if it has any.
void update_copies(const Store& store, Node group, const std::vector<std::string>& keys);

/// Call this before many nodes in `folder` change. It takes the copies out of that group and those
/// above it, as they would be untrue meanwhile and are too large to rewrite for each change. Each
/// group keeps them in a file that no reader looks at, so they outlast a kill.
void set_copies_aside(const Path& folder);

/// Puts back the copies that this run, or one that was killed, has set aside. `members` gives the
/// keys, relative to `folder`, of the nodes at or below which something may have changed, and is
/// called only if there are copies. With `has_changed`, copies that were not set aside are
/// refreshed too.
void restore_copies(const Path& folder, bool has_changed,
                    const std::function<std::vector<std::string>()>& members);

}  // namespace voxmill::zarr
