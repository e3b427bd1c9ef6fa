#include "formats/hdf5/image.h"

#include <set>

#include "base/error.h"
#include "formats/choices.h"
#include "formats/hdf5/axis_attributes.h"
#include "formats/hdf5/bigdataviewer.h"
#include "formats/hdf5/imaris.h"
#include "formats/hdf5/members.h"
#include "formats/nexus/nexus.h"
#include "formats/nexus/nxtomo_write.h"
#include "hdf5/dataset.h"

namespace voxmill {
namespace {

std::string only_image(const std::vector<Member>& members, const std::string& group) {
  constexpr std::size_t most_named = 8;
  std::vector<std::string> paths;
  std::set<std::string> seen;
  std::string problem;
  for (const Member& member : members) {
    if (!is_below(member.path, group)) continue;
    if (!member.object) {
      problem = " " + member.problem;
    } else if (const auto shape = member.object->numeric_shape();
               shape && shape->size() > 1 && seen.insert(member.object->identity()).second) {
      paths.push_back(member.path);
    }
  }
  if (paths.size() == 1) return paths[0];
  if (paths.empty())
    fail(ErrorKind::unsupported, "there is no dataset of two or more dimensions in it.{}", problem);
  const std::size_t count = paths.size();
  paths.resize(std::min(count, most_named));
  fail(ErrorKind::mismatch, "it holds {} images: {}{}. Name one after the file, as in ::{}.", count,
       fmt::join(paths, ", "), count > most_named ? ", ..." : "", paths[0]);
}

/// Opens a file of Imaris or BigDataViewer whole, or else returns nothing. A number after such a
/// file's name chooses one of its images.
std::optional<StoredImage> open_whole_file(const hdf5::Object& root, const OpenRequest& request) {
  const auto chosen = to_integer(request.dataset);
  if (!request.dataset.empty() && chosen.value_or(-1) < 0) return std::nullopt;
  const int level = request.options.level;
  if (const Index count = count_imaris_images(root); count > 0) {
    return choose_image(count, chosen, [file = root.file(), level](Index image) {
      return open_imaris(file, image, level);
    });
  }
  if (is_bigdataviewer(root)) return open_bigdataviewer(root, chosen, level);
  return std::nullopt;
}

bool may_hold_several_views(const Path& file) {
  const hdf5::Object root = hdf5::Object::root(file);
  return count_imaris_images(root) > 1 || is_bigdataviewer(root);
}

StoredImage open_hdf5(const OpenRequest& request) {
  std::string path;
  for (const std::string_view name : split(request.dataset, '/')) {
    if (!name.empty()) path += fmt::format("/{}", name);
  }
  const hdf5::Object root = hdf5::Object::root(request.path);
  if (auto whole = open_whole_file(root, request)) return std::move(*whole);
  const bool is_group = root.at(path).is_group();
  if (!is_group) {
    const std::vector<std::string_view> steps = split(std::string_view(path).substr(1), '/');
    if (auto view = open_imaris_view(root, steps)) return std::move(*view);
    if (auto view = open_bigdataviewer_view(root, steps)) return std::move(*view);
  }
  std::optional<FoundScan> scan;
  if (is_group || request.purpose != Purpose::volume) {
    const std::vector<Member> members = list_members(root);
    scan = find_scan(members, path);
    if (is_group) path = scan ? scan->data : only_image(members, path);
  }
  const auto unwritten =
      request.purpose == Purpose::volume ? hdf5::Unwritten::fill : hdf5::Unwritten::refuse;
  hdf5::Dataset dataset = hdf5::open_dataset(root.at(path), unwritten);
  if (dataset.dimensions == 0) fail(ErrorKind::unsupported, "{} is a single value.", path);
  StoredImage image{.format = "hdf5",
                    .details = fmt::format("HDF5, {}; {}", path, dataset.details),
                    .source = dataset.source,
                    .dimensions = std::vector<Dimension>(dataset.dimensions),
                    .files = std::move(dataset.files)};
  if (scan) {
    image.dimensions = {{'z'}, scan->y, scan->x};
    image.angles = scan->record.angles.values;
    image.scan = std::move(scan->record);
    image.notes = std::move(scan->notes);
  } else {
    apply_axis_attributes(image.dimensions, root.at(path));
  }
  return image;
}

}  // namespace

constinit const Format hdf5_format{
    .name = "HDF5",
    .recognises = [](const Path& file, std::string_view) { return hdf5::is_hdf5(file); },
    .open_file = open_hdf5,
    .inner_name = InnerName::dataset,
    .may_hold_several_images = may_hold_several_views,
    .writer = {.name = "NXtomo",
               .endings = ".nx",
               .may_replace = is_our_nxtomo,
               .dtype_for = nxtomo_dtype_for,
               .make_sink = make_nxtomo_sink,
               .keeps_angles = true}};

}  // namespace voxmill
