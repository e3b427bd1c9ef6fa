#include "engine/computed/preparation.h"

#include <sys/resource.h>

#include <cstdlib>
#include <random>
#include <thread>

#include "base/error.h"
#include "base/fingerprint.h"
#include "base/process/system.h"
#include "engine/stamp.h"
#include "store/lock.h"

namespace voxmill {
namespace {

constexpr Index rows_in_band = 8;

const ComputedSource& computed_source_of(const Chain& volume) {
  return dynamic_cast<const ComputedSource&>(volume.source());
}

Box rows_needed_by(const Chain& volume) {
  return computed_source_of(volume).source_box(volume.input_box(Box::of(volume.info().shape)));
}

/// The bytes that a scratch file in `folder` can take. In its own folder it replaces all others.
std::optional<Index> room_in(const Path& folder, bool is_own) {
  std::error_code error;
  Index room = 0;
  for (const std::string& name :
       is_own&& is_folder(folder) ? list_folder(folder) : std::vector<std::string>()) {
    const auto size = std::filesystem::file_size(folder / name, error);
    room += error ? 0 : static_cast<Index>(size);
  }
  Path present = std::filesystem::absolute(folder);
  while (!is_present(present) && present.has_relative_path()) present = present.parent_path();
  const std::filesystem::space_info space = std::filesystem::space(present, error);
  // Some file systems, such as those of object stores, state no size.
  if (error || space.capacity == 0) return std::nullopt;
  return room + static_cast<Index>(std::min<std::uintmax_t>(space.available, Index{1} << 60));
}

}  // namespace

bool Preparation::is_needed_by(const Chain& volume) {
  const auto* const computed = dynamic_cast<const ComputedSource*>(&volume.source());
  if (computed == nullptr || !computed->computation().from_rows) return false;
  const Chain& input = computed->input();
  const Source::Layout& layout = input.source().layout();
  if (layout.raw && !layout.is_computed()) return false;
  return layout.grain[axis_y] > 1 || input.input_extents(ones)[axis_y] > 1;
}

Preparation::Preparation(Chain& volume, Index lent_bytes, Context& context, std::string_view name)
    : context_(context),
      original_(computed_source_of(volume).input().shared_source()),
      box_(rows_needed_by(volume)),
      copy_(std::make_shared<RowCopy>(original_, box_, rows_in_band)) {
  const ComputedSource& computed = computed_source_of(volume);
  const Index bytes = copy_->byte_count();
  const auto& from_rows = computed.computation().from_rows;
  const Index ample = std::max(from_rows ? from_rows->ample_memory(context.threads()) : 0,
                               computed.layout().shared_bytes);
  // Parts share one file, so that together they decode no more than one run does.
  const bool is_shared = context.options().part && !context.staging_folder().empty();
  is_in_memory_ = !is_shared && bytes + ample <= lent_bytes;
  const Index kept = is_in_memory_ ? bytes : 0;
  if (!is_in_memory_) require_room();

  const Chain& input = computed.input();
  const Chain stored(original_, input.source_info());
  work_ = std::make_unique<Work>(std::vector<Pass>{{stored.then(make_slice(stored.info(), box_)),
                                                    {{box_.shape(), ones, copy_->sink(kept)}},
                                                    {},
                                                    "sorting rows"}},
                                 context, name);
  volume = volume.with_source(std::make_shared<ComputedSource>(input.with_source(copy_->source()),
                                                               computed.computation(), kept));
}

Path Preparation::scratch_folder() const {
  if (!context_.staging_folder().empty()) return context_.staging_folder() / "scratch";
  const std::string named = environment("TMPDIR");
  return named.empty() ? "/tmp" : named;
}

void Preparation::require_room() const {
  const Index bytes = copy_->byte_count();
  const Path folder = scratch_folder();
  const Cause cause{ErrorKind::io, "no_room_for_scratch"};
  if (rlimit limit{};
      ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < static_cast<rlim_t>(bytes)) {
    fail(cause,
         "{}: a scratch file of {} is needed, but this process may write files of only {}. Raise "
         "ulimit -f, or make fewer slices at a time.",
         folder.native(), format_bytes(bytes), format_bytes(static_cast<Index>(limit.rlim_cur)));
  }
  if (const auto room = room_in(folder, !context_.staging_folder().empty());
      room && *room < bytes) {
    fail(cause,
         "{}: a scratch file of {} is needed, but the disk has {} free. Make room, {}, or make "
         "fewer slices at a time.",
         folder.native(), format_bytes(bytes), format_bytes(*room),
         context_.staging_folder().empty() ? "set TMPDIR to another folder"
                                           : "write the output to another disk");
  }
}

std::string Preparation::describe() const {
  const std::string size = format_bytes(copy_->byte_count());
  return labelled_line("scratch", is_in_memory_
                                      ? fmt::format("none; the rows take {} of memory", size)
                                      : fmt::format("{} in {}", size, scratch_folder().native())) +
         labelled_line("pass", "sorting the input's rows") + work_->describe_plan() +
         labelled_line("pass", "computing from the rows");
}

void Preparation::run(bool lasts) {
  if (is_in_memory_) {
    copy_->keep_in_memory();
    work_->run();
  } else if (context_.staging_folder().empty()) {
    fill_private_file();
  } else {
    fill_staged_file(lasts);
  }
}

/// The file loses its name at once, so that nothing is left however the process ends.
void Preparation::fill_private_file() {
  std::string folder = scratch_folder() / "voxmill-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr)
    fail_system(scratch_folder().native(), "make a scratch file in it", errno);
  copy_->keep_in(File::create(Path(folder) / "rows"));
  std::error_code unless_open_on_nfs;
  std::filesystem::remove_all(folder, unless_open_on_nfs);
  work_->run();
}

/// The staging folder vouches for the recipe and the input's files. The file's name vouches for the
/// rest, and it gets that name only when it is complete.
void Preparation::fill_staged_file(bool lasts) {
  const Path folder = scratch_folder();
  const std::string stamp = lasts ? stamp_box(*original_, box_, context_.threads()) : "";
  const Path path =
      folder /
      ("rows-" + digest(fmt::format("{} {} {} {}", stamp, box_.begin, box_.end, rows_in_band)));
  std::optional<Lock> lock;
  while (!lock) {
    try {
      lock.emplace(context_.staging_folder() / "scratch.lock", false, "");
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::exists) throw;
      context_.progress("waiting for another part to sort the rows", 0, 1);
      std::this_thread::sleep_for(progress_interval);
    }
  }
  if (auto made = File::open_if_present(path); made && made->size() == copy_->byte_count()) {
    copy_->keep_in(std::move(*made));
    return;
  }
  remove_tree(folder);
  const Path draft = folder / fmt::format("draft-{:08x}", std::random_device()());
  copy_->keep_in(File::create(draft));
  work_->run();
  if (lasts) sync_tree(draft);
  move_path(draft, path);
}

void Preparation::end() {
  copy_->release();
  const auto& part = context_.options().part;
  if (!context_.staging_folder().empty() && (!part || part->index == part->count))
    remove_tree(scratch_folder());
}

}  // namespace voxmill
