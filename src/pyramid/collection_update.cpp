#include "pyramid/collection_update.h"

#include "base/error.h"
#include "base/fingerprint.h"
#include "formats/ome_zarr/image.h"
#include "zarr/consolidated.h"

namespace voxmill {
namespace {

/// The image and its labels, each with its key from the image.
std::vector<std::pair<std::string, ImageGroup>> image_and_labels(const Path& image) {
  std::vector<std::pair<std::string, ImageGroup>> groups{{"", open_image_group(image)}};
  for (const std::string& name : list_labels(image)) {
    const std::string key = join_key("labels", name);
    if (is_present(image / key) && is_within(image / key, image))
      groups.emplace_back(key, open_image_group(image / key));
  }
  return groups;
}

/// The keys of the images, of their levels and of the groups between the two.
std::vector<std::string> keys_of_levels(const Collection& collection) {
  std::vector<std::string> keys;
  for (const Collection::Member& member : collection.images) {
    keys.push_back(member.key);
    try {
      for (const auto& [key, group] : image_and_labels(collection.path / member.key)) {
        for (const Dataset& level : group.multiscale.datasets) {
          for (Path at = join_key(key, level.path); at.has_relative_path(); at = at.parent_path())
            keys.push_back(join_key(member.key, at.native()));
        }
      }
    } catch (const Error& error) {
      if (!is_fault_of_input(error)) throw;
    }
  }
  return keys;
}

}  // namespace

Report CollectionUpdate::run(const std::function<Report()>& work) {
  Report report;
  std::exception_ptr failure;
  try {
    report = work();
  } catch (const Error& error) {
    failure = std::current_exception();
    if (error.kind() == ErrorKind::interrupted && count_ > 0) {
      failure = std::make_exception_ptr(Error(
          error.kind(),
          fmt::format("{}: interrupted, after this run had given new levels to {} of {}. Run the "
                      "command again for the rest.",
                      collection_.path.native(), count_,
                      counted(std::ssize(collection_.images), "image"))));
    }
  } catch (...) {
    failure = std::current_exception();  // The caller's callback has thrown this.
  }
  try {
    end();
  } catch (const Error&) {
    if (!failure) throw;
  }
  if (failure) std::rethrow_exception(failure);
  return report;
}

void CollectionUpdate::publish(const Path& image, const std::function<void(std::size_t)>& action) {
  const std::scoped_lock lock(mutex_);
  if (!has_begun_) zarr::set_copies_aside(collection_.path);
  has_begun_ = true;
  action(std::ranges::count(image.lexically_relative(collection_.path).native(), '/'));
  ++count_;
}

void CollectionUpdate::end() const {
  zarr::restore_copies(collection_.path, has_begun_, [&] { return keys_of_levels(collection_); });
}

std::string stamp_bases(const Path& image, int from_level) {
  std::vector<Path> bases;
  for (const auto& [key, group] : image_and_labels(image)) {
    const std::vector<Dataset>& levels = group.multiscale.datasets;
    bases.push_back(group.path /
                    levels[std::clamp<Index>(from_level, 0, std::ssize(levels) - 1)].path);
  }
  return stamp_of(bases);
}

std::string stamp_levels(const Path& image) {
  std::string listed;
  for (const auto& [key, group] : image_and_labels(image))
    listed.append(key).append(ome_attributes(group.node)["multiscales"].dump());
  return digest(listed);
}

}  // namespace voxmill
