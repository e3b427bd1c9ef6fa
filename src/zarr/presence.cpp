#include "zarr/presence.h"

#include "base/error.h"

namespace voxmill::zarr {
namespace {

[[noreturn]] void refuse_vanished() {
  fail(ErrorKind::io,
       "the array is no longer there: it was moved, removed or unmounted after it was opened. "
       "Put it back, or open it where it is now.");
}

/// Whether the chunks still have the same names and meaning. Attributes may change, and the array
/// may grow.
bool has_same_chunks(const Array& before, const Array& now) {
  const auto layout = [](const Array& array) {
    return std::tie(array.dimensions, array.dtype, array.file, array.chunk, array.fill,
                    array.key_prefix, array.separator);
  };
  const Box all = Box::of(before.shape);
  return layout(before) == layout(now) && intersect(all, Box::of(now.shape)) == all;
}

}  // namespace

Presence::Presence(const Array& array)
    : array_(array),
      metadata_key_(join_key(array.key, array.node.format == 3 ? "zarr.json" : ".zarray")) {
  try {
    if (!array.store->is_distant()) version_ = metadata_version();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A level of an output is not there yet. It is compared when it is read.
  }
}

std::size_t Presence::metadata_version() const {
  const std::string version = array_.store->version(metadata_key_);
  if (version.empty()) refuse_vanished();
  return std::hash<std::string>()(version);
}

void Presence::require_alike() const {
  if (has_same_chunks(array_, open_array(array_.store, array_.key))) return;
  fail(ErrorKind::io, "the array was replaced after it was opened. Open it again.");
}

void Presence::meet_absent_file() const {
  if (array_.store->is_distant()) {
    ++met_;
  } else if (const std::size_t version = metadata_version(); version != version_) {
    require_alike();
    version_ = version;
  }
}

void Presence::confirm() const {
  const Index met = met_;
  if (met == confirmed_) return;
  if (!array_.store->has(metadata_key_)) naming(array_.store->name(array_.key), refuse_vanished);
  confirmed_ = met;
}

}  // namespace voxmill::zarr
