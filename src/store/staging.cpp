#include "store/staging.h"

#include <unistd.h>

#include "base/bytes.h"
#include "base/error.h"

namespace voxmill {
namespace {

constexpr int plan_version = 1;
constexpr std::string_view plan_name = "plan.json";
constexpr std::string_view version_key = "voxmill_plan";

/// An empty folder or plan is what a run leaves that was killed at its very start.
bool is_staging(const Path& folder) {
  if (!is_folder(folder)) return false;
  const auto names = list_folder(folder);
  const auto plan = File::open_if_present(folder / plan_name);
  if (!plan) return names.empty();
  return plan->size() == 0 ? names.size() == 1
                           : plan->read_start(64).find(version_key) != std::string::npos;
}

}  // namespace

Staging::Staging(Path folder, const Json& plan) : folder_(std::move(folder)) {
  if (is_present(folder_) && !is_staging(folder_)) {
    fail(ErrorKind::exists, "{}: voxmill needs this name for unfinished output. Move it away.",
         folder_.native());
  }
  const Path plan_path = folder_ / plan_name;
  File lock = is_present(plan_path) ? File::reopen(plan_path) : File::create(plan_path);
  if (!lock.try_lock()) {
    fail(ErrorKind::exists, "{}: another voxmill is writing this output. Wait for it to end.",
         folder_.native());
  }
  restore_displaced();
  for (const std::string& name : list_folder(folder_)) {
    if (name != plan_name) remove_tree(folder_ / name);
  }
  const Json document = Json::Object{{std::string(version_key), plan_version}, {"plan", plan}};
  try {
    File::create(plan_path).write(0, bytes_of(document.dump()));
  } catch (const Error&) {
    remove_tree(folder_);
    throw;
  }
  lock_ = std::move(lock);
  flusher_.emplace(folder_ / "flush");
}

Staging::~Staging() {
  flusher_.reset();
  try {
    restore_displaced();
    // The plan goes last, so that a run killed here still leaves a folder known to be ours.
    for (const std::string& name : list_folder(folder_)) {
      if (name != plan_name) remove_tree(folder_ / name);
    }
    lock_.reset();  // NFS keeps a deleted file in its folder for as long as it is open
    remove_tree(folder_);
  } catch (...) {  // NOLINT(bugprone-empty-catch)
    // The next run with this output clears what is left.
  }
}

void Staging::publish(const Path& staged, const Path& target) {
  make_folders(parent_folder(target));
  if (!is_present(target)) {
    move_path(staged, target);
  } else if (!exchange_paths(staged, target)) {
    // Two renames, with a link that says where the old one belongs should we die between them.
    const Path old = folder_ / fmt::format("old-{}", displaced_++);
    const Path link = old.native() + ".from";
    const Path from =
        std::filesystem::absolute(target).lexically_proximate(std::filesystem::absolute(folder_));
    File::create(link).write(0, bytes_of(from.native()));
    move_path(target, old);
    move_path(staged, target);
    remove_tree(link);
  }
  File::open(parent_folder(target)).sync();
}

void Staging::discard(const Path& path) {
  move_path(path, folder_ / fmt::format("old-{}", displaced_++));
}

void Staging::restore_displaced() const {
  for (const std::string& name : list_folder(folder_)) {
    if (!name.ends_with(".from")) continue;
    const Path old = folder_ / Path(name).stem();
    const Path target = folder_ / File::open(folder_ / name).read_start(4 * kibibyte);
    if (is_present(old) && !is_present(target)) move_path(old, target);
  }
}

}  // namespace voxmill
