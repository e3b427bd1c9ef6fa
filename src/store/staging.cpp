#include "store/staging.h"

#include "base/error.h"
#include "store/guard.h"
#include "store/permissions.h"

namespace voxmill {
namespace {

constexpr std::string_view plan_name = Journal::plan_file;

/// Whether this is the name of the temporary file that write_once makes for the plan.
bool is_draft_of_plan(std::string_view name) {
  const std::size_t digits = plan_name.size() + 1;
  return name.starts_with(plan_name) && name.size() > digits + 8 &&
         name.find_first_not_of("0123456789abcdef", digits) == std::string_view::npos;
}

/// Whether voxmill has made this folder. A run that was killed as it began leaves an empty one, or
/// only the start of a plan.
bool is_staging(const Path& folder) {
  if (!is_folder(folder) || is_link(folder) || is_link(folder / plan_name)) return false;
  const auto names = list_folder(folder);
  const auto plan = File::open_if_present(folder / plan_name);
  if (!plan) return std::ranges::all_of(names, is_draft_of_plan);
  const std::string start = plan->read_start(64);
  return start.find(Journal::version_key) != std::string::npos ||
         (names.size() == 1 && fmt::format("{{\n  \"{}", Journal::version_key).starts_with(start));
}

/// Jobs make no links, and one that came with the folder would lead their writes elsewhere.
void refuse_links(const Path& folder, int deepest) {
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator it(folder, error), end; !error && it != end;
       it.increment(error)) {
    if (std::error_code ignored; it->is_symlink(ignored)) {
      fail(ErrorKind::exists, "{}: this link is no work of voxmill's. Remove {} to start again.",
           it->path().native(), folder.native());
    }
    if (it.depth() == deepest || it->path().filename().native().starts_with("old-"))
      it.disable_recursion_pending();
  }
}

/// Whether the staging folder may put something back at `from`. OUT.partial may do so only at OUT,
/// and a staging folder inside an image only within that image.
bool may_restore_to(const Path& folder, const Path& from) {
  if (from == ".." / folder.stem()) return true;
  return (folder.stem() == "pyramid" || folder.stem() == "labels") &&
         is_within(folder / from.parent_path(), parent_folder(folder));
}

bool is_note_of_origin(const std::string& name) {
  return name.ends_with(".from");
}

void restore_displaced(const Path& folder) {
  for (const std::string& name : list_folder(folder)) {
    if (!is_note_of_origin(name)) continue;
    const Path old = folder / Path(name).stem();
    const Path from = File::open(folder / name).read_start(4 * kibibyte);
    if (is_present(old) && !is_present(folder / from)) {
      if (!may_restore_to(folder, from)) {
        fail(ErrorKind::exists,
             "{}: it is said to belong at {}, outside the output. Move it yourself, or remove it.",
             old.native(), (folder / from).lexically_normal().native());
      }
      move_path(old, folder / from);
    }
    remove_tree(folder / name);
  }
}

/// Replaces `target` by two renames. A note says where the old output belongs, in case the run is
/// killed between them.
void displace(const Path& fresh, const Path& target, const Path& old) {
  const Path note = old.native() + ".from";
  const Path from = canonical(parent_folder(target)) / target.filename();
  write_text(note, from.lexically_proximate(canonical(parent_folder(old))).native());
  sync_tree(note);
  File::open(parent_folder(note)).sync();
  move_path(target, old);
  move_path(fresh, target);
}

std::string busy_message(const Path& folder) {
  return folder.native() + ": another voxmill is writing this output. Wait for it to end.";
}

}  // namespace

Staging::Staging(Path folder, const Json& plan, const std::optional<Part>& part, bool overwrite)
    : folder_(std::move(folder)), journal_(open_folder_store(folder_), plan, part) {
  if (is_present(folder_) && !is_staging(folder_)) {
    fail(ErrorKind::exists, "{}: voxmill needs this name for unfinished output. Move it away.",
         folder_.native());
  }
  if (part) {
    start_part(*part);
  } else {
    start_alone(overwrite);
  }
  flusher_.emplace(folder_ / "flush");
}

void Staging::start_alone(bool overwrite) {
  try {
    lock_.emplace(folder_ / plan_name, false, busy_message(folder_));
  } catch (const Error&) {
    std::error_code unless_empty;
    std::filesystem::remove(folder_, unless_empty);
    throw;
  }
  restore_displaced(folder_);
  if (journal_.resume(overwrite) && journal_.is_worth_keeping()) {
    refuse_links(folder_, -1);
    return;
  }
  clear();
  try {
    write_text(folder_ / plan_name, journal_.document());
  } catch (const Error&) {
    remove();
    throw;
  }
}

void Staging::start_part(const Part& part) {
  const std::string& name = folder_.native();
  if (journal_.is_part()) {
    write_once(folder_ / plan_name, journal_.document());
    lock_.emplace(folder_ / plan_name, true,
                  name + ": another voxmill is writing all of this output.");
  }
  if (!journal_.resume(false))
    fail(ErrorKind::exists, "{}: its plan is damaged. Remove it to start again.", name);
  journal_.require_parts();
  if (journal_.is_part()) {
    part_lock_.emplace(folder_ / fmt::format("part-{}.lock", part.index), false,
                       fmt::format("{}: another voxmill is at work on part {}.", name, part.index));
  } else {
    lock_.emplace(folder_ / plan_name, false, busy_message(folder_));
    restore_displaced(folder_);
  }
  // A thousand parts must not each list every chunk.
  refuse_links(folder_, journal_.is_part() ? 3 : -1);
  // Whoever held the lock before may have got further.
  journal_.resume(false);
  journal_.require_parts();
}

/// The markers go first, and the plan stays. A run that is killed here thus leaves a folder that is
/// known to be voxmill's, and that claims no work that is gone.
void Staging::clear() const {
  remove_tree(folder_ / Journal::markers);
  for (const std::string& name : list_folder(folder_)) {
    if (name != plan_name) remove_tree(folder_ / name);
  }
}

/// Once the plan has gone another run may begin here, so the folder goes only if it is empty.
void Staging::remove() {
  remove_tree(folder_ / plan_name);
  lock_.reset();  // NFS keeps a deleted file in its folder for as long as it is open.
  std::error_code unless_empty;
  std::filesystem::remove(folder_, unless_empty);
}

Staging::~Staging() {
  flusher_.reset();
  try {
    // If the folder was removed during the run, this run's writes have made it again. It is then
    // cleared, unless another run has its plan there by now.
    const bool lost = lock_ && !lock_->holds();
    if (lost ? is_present(folder_ / plan_name) : journal_.is_worth_keeping()) return;
    restore_displaced(folder_);
    clear();
    remove();
  } catch (...) {  // NOLINT(bugprone-empty-catch)
    // The next run with this output clears what is left.
  }
}

void Staging::restore(const Path& folder) {
  if (!is_staging(folder) || std::ranges::none_of(list_folder(folder), is_note_of_origin)) return;
  const Lock lock(folder / plan_name, false, busy_message(folder));
  restore_displaced(folder);
}

void Staging::tidy(const Path& folder) {
  try {
    if (is_present(folder)) const Staging cleared(folder, Json::Object{{"task", "tidy"}});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The folder is in use, or voxmill did not make it.
  }
}

void Staging::require_intact() const {
  if (lock_ && lock_->holds()) return;
  fail(ErrorKind::io, "{}: it was removed or replaced during the run. Run the command again.",
       folder_.native());
}

void Staging::publish(const Path& staged, const Path& target) {
  require_intact();
  make_folders(parent_folder(target));
  keep_permissions(target, staged);
  const bool has_jobs = journal_.is_worth_keeping();
  // What is swapped out must not lie where parts that are run again would take it for their work.
  const Path ready = unused_name("old-or-new");
  try {
    journal_.close();
    if (is_present(target)) {
      move_path(staged, ready);
      if (!exchange_paths(ready, target)) displace(ready, target, unused_name("old"));
    } else {
      move_path(staged, target);
    }
  } catch (const Error&) {
    // Hours of jobs are not given up over one rename.
    std::error_code error;
    if (has_jobs && !is_present(staged)) std::filesystem::rename(ready, staged, error);
    if (has_jobs && !error) {
      restore_displaced(folder_);
      if (!is_present(folder_ / Journal::markers))
        std::filesystem::rename(folder_ / "void", folder_ / Journal::markers, error);
      journal_.resume(false);
    }
    throw;
  }
  File::open(parent_folder(target)).sync();
  restore_displaced(folder_);  // This only removes the note, as the new output is in place.
}

void Staging::discard(const Path& path) {
  if (is_present(path)) move_path(path, unused_name("old"));
}

Path Staging::unused_name(std::string_view stem) const {
  for (int i = 0;; ++i) {
    if (Path path = folder_ / fmt::format("{}-{}", stem, i); !is_present(path)) return path;
  }
}

}  // namespace voxmill
