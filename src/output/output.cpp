#include "output/output.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/fingerprint.h"
#include "formats/ome_zarr/image.h"
#include "formats/ome_zarr/plate.h"
#include "store/remote/remote.h"
#include "store/zip.h"

namespace voxmill {

Output::Output(Target target, const WriteSettings& settings, std::vector<Path> inputs, Path copied)
    : target_(std::move(target)),
      version_(settings.ome_version),
      overwrite_(settings.overwrite),
      inputs_(std::move(inputs)),
      copied_(settings.image_only ? Path() : std::move(copied)) {
  if (target_.zipped && version_ == "0.4" &&
      to_lower(target_.path.extension().native()) == ".ozx") {
    fail(ErrorKind::invalid_argument,
         "{}: .ozx is not defined for OME-Zarr 0.4. End the name in .zip.", target_.path.native());
  }
  if (target_.in_plate) target_.in_plate->check(version_);
  target_.check(overwrite_, inputs_, copied_);
}

Output::~Output() {
  try {
    if (staging_ && target_.in_plate) {
      staging_.reset();
      target_.in_plate->remove_empty_folders();
    }
    if (remote_ && !remote_->is_worth_keeping() &&
        !open_remote_store(target_.path)->has(version_ == "0.4" ? ".zattrs" : "zarr.json"))
      clear_remote();
  } catch (...) {  // NOLINT(bugprone-empty-catch)
    // The next run with this output clears what is left.
  }
}

/// The plan is removed last, as it marks the other files as voxmill's.
void Output::clear_remote() const {
  const StorePtr store = open_remote_store(target_.path);
  store->remove(join_key(Target::remote_journal, Journal::markers));
  for (const std::string& name : store->list("")) {
    if (name != Target::remote_journal) store->remove(name);
  }
  store->remove(Target::remote_journal);
}

Journal& Output::begin(const Json& plan, const std::optional<Part>& part) {
  if (!is_url(target_.path))
    return staging_.emplace(target_.staging_folder(), plan, part, overwrite_).journal();
  const StorePtr notes = open_remote_store(target_.staging_folder());
  Journal journal(notes, plan, part);
  const bool resumes = journal.resume(overwrite_);
  journal.require_parts();
  if (!part && !(resumes && journal.is_worth_keeping())) {
    clear_remote();
    journal.close();
  }
  if (!resumes || !part) notes->put_durably(Journal::plan_file, bytes_of(journal.document()));
  return remote_.emplace(std::move(journal));
}

void Output::publish(Context& context, const std::function<void(const Path&)>& sync) {
  if (remote_ && !remote_->is_part()) {
    remote_.reset();
    open_remote_store(target_.path)->remove(Target::remote_journal);
  }
  if (!staging_ || staging_->journal().is_part()) return;
  Path made = staging_->content();
  if (target_.zipped) {
    Index bytes = 0;
    const StorePtr store = open_folder_store(made);
    store->for_each_object("", [&](const std::string& key) { bytes += store->open(key)->size(); });
    const Json order = Json::Object{{"centralDirectory", Json::Object{{"jsonFirst", true}}}};
    const Json comment =
        Json::Object{{"ome", Json::Object{{"version", version_}, {"zipFile", order}}}};
    made += ".zip";
    const auto is_metadata = [&](std::string_view name) {
      return version_ == "0.4" ? zarr::is_metadata_name(name) : name == "zarr.json";
    };
    write_zip(staging_->content(), made, comment.dump(), is_metadata, [&](double done) {
      context.progress("packing", static_cast<Index>(done * static_cast<double>(bytes)), bytes);
    });
  }
  if (const StorePtr well = target_.is_well() ? open_folder_store(made) : nullptr;
      well && !zarr::read_node(*well, ""))
    zarr::write_node(*well, "", in_version(make_well_group({"0"}), version_));
  sync(made);
  const auto move = [&] {
    // The run may have taken hours, so this is checked again.
    target_.check(overwrite_, inputs_, copied_);
    staging_->publish(made, target_.path);
  };
  if (target_.in_plate) {
    target_.in_plate->fill(version_, context, move);
  } else {
    move();
  }
  if (!target_.labelled.empty()) list_in_image();
}

void Output::list_in_image() const {
  const StorePtr store = open_folder_store(target_.labelled);
  const auto old = zarr::read_node(*store, "labels");
  zarr::Node bare;
  bare.attributes.member("labels") = Json::Array{};
  zarr::Node group =
      old && !ome_attributes(*old)["labels"].is_null() ? *old : in_version(bare, version_);
  if (old) copy_unknown_attributes(*old, group);
  const std::string name = target_.path.filename();
  Json& listed = ome_attributes(group).member("labels");
  if (std::ranges::count(listed.items(), Json(name)) == 0) listed.push_back(name);
  if (!old && group.format == 2)
    store->put_durably("labels/.zgroup", bytes_of(group.document.dump()));
  std::vector<std::string> changed{name};
  const ImageGroup labels = open_image_group(target_.path);
  for (const Dataset& level : labels.multiscale.datasets) {
    for (Path key = level.path; !key.empty(); key = key.parent_path())
      changed.push_back(name / key);
  }
  zarr::update_node(target_.labelled / "labels", std::move(group), changed);
}

}  // namespace voxmill
