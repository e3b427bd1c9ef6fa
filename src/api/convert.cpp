// Plates, wells and series: every image, and all that lies between them.

#include <set>

#include "api/cast_watch.h"
#include "api/image_writer.h"
#include "api/output.h"
#include "base/fingerprint.h"
#include "engine/batch.h"
#include "formats/collection.h"
#include "formats/zarr_image.h"
#include "store/remote.h"
#include "store/zip.h"
#include "voxmill/voxmill.h"

namespace voxmill {
namespace {

/// Its archive, if it lies in one.
Path file_of(const Collection& collection) {
  const Path archive = archive_of(collection.path);
  return archive.empty() ? collection.path : archive;
}

/// The members of the collection's groups that are neither those nor images.
std::vector<std::string> other_members(const Collection& collection) {
  std::set<std::string> known;
  const auto add = [&](const std::string& key) {
    for (Path above = key; !above.empty(); above = above.parent_path()) known.insert(above);
  };
  for (const Collection::Group& group : collection.groups) add(group.key);
  for (const Collection::Member& image : collection.images) add(image.key);
  std::vector<std::string> others;
  for (const Collection::Group& group : collection.groups) {
    for (const std::string& name : collection.store->list(group.key)) {
      if (!zarr::is_incidental(name) && !known.contains(join_key(group.key, name)))
        others.push_back(join_key(group.key, name));
    }
  }
  return others;
}

/// All that the output depends on. The steps are known by what they make of the first sound image.
Json describe_conversion(const Collection& collection, const WriteOptions& layout,
                         const ConvertOptions& options, const RunOptions& run) {
  Json plan = Json::Object{{"task", "convert"},
                           {"input", stamp_of({file_of(collection)})},
                           {"images", collection.images.size()},
                           {"layout", describe_layout(layout)},
                           {"attributes", layout.attributes},
                           {"job size", job_bytes(run)}};
  for (const Collection::Member& member : collection.images) {
    try {
      Volume volume = open(collection.path / member.key, options.input);
      if (options.steps)
        volume = options.steps(
            volume, {run.threads, run.memory, run.whole_process, run.device, run.progress});
      plan.member("first image") = Volume::State::of(volume).fingerprint();
      break;
    } catch (const Error& error) {
      if (!is_fault_of_input(error)) throw;
    }
  }
  return plan;
}

Report convert_collection(Collection collection, const Target& target, const WriteOptions& layout,
                          const ConvertOptions& options, const RunOptions& run) {
  Output output(target, layout, {file_of(collection)}, collection.path);
  const Path folder = target.content();
  const StorePtr store = open_writable_store(folder);
  const std::vector<Index> sizes = image_bytes(collection, options.input.level);
  Context context(run);

  if (run.part) target.require_fit_for_parts();

  Faults faults(sizes.size());
  CastWatch watch;
  const auto convert_image = [&](Index i, Context& own) {
    const Collection::Member& member = collection.images[i];
    try {
      if (member.fault) throw Error(ErrorKind::corrupt, *member.fault);
      Volume volume = open(collection.path / member.key, options.input);
      for (const std::string& note : volume.notes()) own.note(member.key + ": " + note);
      if (options.steps) volume = options.steps(volume, own.options());
      Volume::State image = Volume::State::of(volume);
      image.chain = watch.watched(image.chain, layout.label);
      ImageWriter writer(image, folder / member.key, layout, image.origin->image_name,
                         collection.store->name(member.key), own, false);
      if (!layout.dry_run) writer.run(nullptr);
      return writer.report();
    } catch (const Error& error) {
      if (!is_fault_of_input(error)) throw;
      const std::string_view message = error.what();
      if (!layout.skip_broken)
        fail(error.kind(), "{}{}", message,
             message.ends_with("--skip-broken.") ? "" : " To leave it out, pass --skip-broken.");
      if (!layout.dry_run) store->remove(member.key);
      faults[i] = message;
      return Report{};
    }
  };
  // What cannot even be opened is refused before hours go into the others.
  for (Index i = 0; i < std::ssize(sizes) && !layout.skip_broken; ++i) {
    if (sizes[i] == 0) convert_image(i, context);
  }
  Report report;
  if (layout.dry_run || target.zipped || !needs_jobs(sizes, run)) {
    if (!layout.dry_run) output.begin(Json::Object{{"task", "convert"}, {"images", sizes.size()}});
    report = run_batch(sizes, "writing", context, convert_image);
  } else {
    Journal& journal =
        output.begin(describe_conversion(collection, layout, options, run), run.part);
    report = run_batch_as_jobs(sizes, journal, is_url(folder) ? Path() : folder, faults, context,
                               convert_image);
    context.release_notes();
    if (journal.is_part()) return report;
  }
  watch.report(context);

  const std::vector<std::string> others =
      layout.image_only ? std::vector<std::string>() : other_members(collection);
  for (std::size_t i = 0; i < faults.size(); ++i) {
    const auto& fault = faults[i];
    if (!fault) continue;
    if (std::ranges::all_of(faults, [](const auto& each) { return each.has_value(); }))
      fail(ErrorKind::corrupt, "{} No image can be converted.", *fault);
    context.note("left out: " + *fault);
    collection.remove(collection.images[i].key);
  }
  if (!layout.dry_run) {
    const std::string version = ome_version_of(layout);
    const int format = version == "0.4" ? 2 : 3;
    for (const std::string& key : others)
      carry_member(*collection.store, *store, key, format, context);
    for (std::size_t i = 0; i < faults.size(); ++i) {
      if (!faults[i]) zarr::write_groups_above(*store, collection.images[i].key, format);
    }
    // The root comes last: where nothing can be renamed, that makes the output appear.
    std::ranges::reverse(collection.groups);
    for (const Collection::Group& group : collection.groups)
      zarr::write_node(*store, group.key, in_version(group.node, version));
    output.publish(context, sync_tree);
  }
  context.release_notes();
  return report;
}

}  // namespace

std::vector<std::filesystem::path> list_images(const std::filesystem::path& path) {
  std::vector<Path> paths;
  if (const auto collection = find_collection(path)) {
    for (const Collection::Member& image : collection->images)
      paths.push_back(collection->path / image.key);
  }
  return paths;
}

Report convert(const std::filesystem::path& input, const std::filesystem::path& output,
               const WriteOptions& layout, const ConvertOptions& options, const RunOptions& run) {
  auto collection = find_collection(input);
  if (collection && !collection->is_one_image()) {
    if (const Target target = Target::of(output);
        target.format == OutputFormat::ome_zarr && target.labelled.empty())
      return convert_collection(std::move(*collection), target, layout, options, run);
  }
  const Volume volume = open(input, options.input);
  Report report = (options.steps ? options.steps(volume, run) : volume).write(output, layout, run);
  for (const std::string& note : volume.notes()) {
    if (run.note) run.note(note);
  }
  return report;
}

}  // namespace voxmill
