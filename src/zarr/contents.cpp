#include "zarr/contents.h"

#include "base/error.h"
#include "store/guard.h"

namespace voxmill::zarr {
namespace {

/// How many indices the key of a chunk has; 0 if that is not known.
std::size_t index_count(const std::optional<Node>& array) {
  return array ? array->document["shape"].items().size() : 0;
}

/// How many indices `name` has, if it is the key of a chunk or the start of one.
std::optional<std::size_t> count_indices(std::string_view name) {
  if (name == "c") return 0;
  if (name.starts_with("c/") || name.starts_with("c.")) name.remove_prefix(2);
  for (std::size_t count = 1;; ++count) {
    const std::size_t end = name.find_first_not_of("0123456789");
    if (name.empty() || end == 0) return std::nullopt;
    if (end == std::string_view::npos) return count;
    if (name[end] != '/' && name[end] != '.') return std::nullopt;
    name.remove_prefix(end + 1);
  }
}

/// Whether file managers or NFS leave files of this name in any folder.
bool is_system_file(std::string_view name) {
  return name == ".DS_Store" || name == "Thumbs.db" || name == "desktop.ini" ||
         name.starts_with("._") || name.starts_with(".nfs");
}

/// `name` is the path of a file within the array's folder, or of a link that may stand for many
/// files.
bool belongs_in_array(std::string_view name, std::size_t indices, bool is_link) {
  if (is_system_file(name.substr(name.rfind('/') + 1))) return true;
  if (name.ends_with(".partial")) {
    name.remove_suffix(std::string_view(".partial").size());
    // zarr-python puts 32 random digits in the place of the key's last ending.
    const std::size_t dot = name.rfind('.');
    if (dot != std::string_view::npos && name.size() - dot == 33) return true;
  }
  for (const std::string_view draft : {".tmp", ".__lock"}) {
    if (name.ends_with(draft)) name.remove_suffix(draft.size());
  }
  if (is_metadata_name(name)) return true;
  const auto count = count_indices(name);
  return count && (indices == 0 || is_link || *count == indices);
}

/// Returns the first file below `key` for which `is_sought(name, is_link)` is true. Names are
/// relative to `key`.
std::optional<std::string> find_below(
    const Store& store, const std::string& key,
    const std::function<bool(const std::string&, bool)>& is_sought) {
  std::optional<std::string> found;
  const std::string folder = store.name(key);
  if (!is_folder(folder)) {
    if (store.has(key)) return found;
    store.for_each_object(key, [&](const std::string& object) {
      std::string name = object.substr(key.empty() ? 0 : key.size() + 1);
      if (!found && is_sought(name, false)) found = std::move(name);
    });
    return found;
  }
  // A listing tells the kind of each entry, so no chunk costs a call of its own.
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator it(folder, error), end; !error && it != end;
       it.increment(error)) {
    std::error_code ignored;
    const bool is_link = it->is_symlink(ignored);
    if (!is_link && it->is_directory(ignored)) continue;
    std::string name = it->path().native().substr(folder.size());
    if (name.starts_with('/')) name.erase(0, 1);
    if (is_sought(name, is_link)) return name;
  }
  if (error) fail_system(folder, "list it", error.value());
  return found;
}

std::optional<std::string> find_in_hierarchy(const Store& store, const std::string& key) {
  if (is_link(store.name(key))) return std::nullopt;
  const std::optional<Node> node = readable_node(store, key);
  if (node && node->is_array) return find_foreign_file(store, key);
  for (const std::string& name : store.list(key)) {
    std::string member = join_key(key, name);
    if (is_incidental(name) || is_system_file(name)) continue;
    if (store.has(member)) return member;
    if (auto found = find_in_hierarchy(store, member)) return found;
  }
  return std::nullopt;
}

}  // namespace

bool has_chunks(const Store& store, const std::string& key) {
  const std::size_t indices = index_count(readable_node(store, key));
  const auto is_chunk = [&](const std::string& name, bool is_link) {
    const auto count = count_indices(name);
    if (!count) return false;
    return *count >= indices || (is_link && has_chunks(store, join_key(key, name)));
  };
  return find_below(store, key, is_chunk).has_value();
}

std::optional<std::string> find_foreign_file(const Store& store, const std::string& key,
                                             const Store* copied) {
  if (is_link(store.name(key))) return std::nullopt;
  const std::size_t indices = index_count(readable_node(store, key));
  const auto name = find_below(store, key, [&](const std::string& own, bool is_link) {
    return !belongs_in_array(own, indices, is_link) &&
           (copied == nullptr || !copied->has(join_key(key, own)));
  });
  return name ? std::optional(join_key(key, *name)) : std::nullopt;
}

void refuse_foreign_files(const Store& store, const std::string& key) {
  if (const auto found = find_in_hierarchy(store, key)) {
    fail({ErrorKind::exists, "foreign_files"},
         "{}: it holds other files than chunks, such as {}, which would be lost. Move those away.",
         store.name(key), found->substr(key.empty() ? 0 : key.size() + 1));
  }
}

}  // namespace voxmill::zarr
