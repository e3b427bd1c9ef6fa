#include "store/journal.h"

#include <unistd.h>

#include <random>

#include "base/bytes.h"
#include "base/error.h"

namespace voxmill {
namespace {

constexpr int plan_version = 3;

std::string name_of(std::string_view stem, Index job) {
  return fmt::format("{}-{}", stem, job);
}

/// Returns null if there is no plan, or if a run was killed as it wrote it.
Json read_plan(const Store& store) {
  const auto text = store.get_text(Journal::plan_file);
  try {
    return text ? Json::parse(*text) : Json();
  } catch (const Error&) {
    return {};
  }
}

/// Names the first member in which two plans differ, such as "input: files".
std::string first_difference(const Json& old, const Json& now) {
  for (const Json* const one : {&now, &old}) {
    for (const auto& [key, value] : one->is_object() && old.is_object() && now.is_object()
                                        ? one->object("")
                                        : Json::Object()) {
      if (old[key].dump() == now[key].dump()) continue;
      const std::string within = first_difference(old[key], now[key]);
      return within.empty() ? key : fmt::format("{}: {}", key, within);
    }
  }
  return {};
}

/// Formats sorted numbers as Slurm takes them: "0-3,7".
std::string as_ranges(const std::vector<int>& numbers) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(first == last ? fmt::to_string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return fmt::to_string(fmt::join(ranges, ","));
}

}  // namespace

Journal::Journal(StorePtr store, const Json& plan, std::optional<Part> part)
    : store_(std::move(store)), plan_(Json::parse(plan.dump())), part_(std::move(part)) {
  Json document = Json::Object{{std::string(version_key), plan_version},
                               {"plan", plan_},
                               {"parts", part_ ? part_->count : 0}};
  if (part_ && !part_->recipe.empty()) document.member("recipe") = Json::parse(part_->recipe);
  document_ = document.dump();
}

bool Journal::resume(bool overwrite) {
  const std::string folder = store_->name("");
  const Json old = read_plan(*store_);
  const Index parts = old["parts"].is_integer() ? old["parts"].integer("") : 0;
  std::vector<std::string> names = store_->list(markers);
  std::erase_if(names, [](const std::string& name) {
    return name.ends_with(".tmp") || name.ends_with(".partial");
  });
  const Index version = old[version_key].is_integer() ? old[version_key].integer("") : plan_version;
  const bool is_later = version > plan_version;
  // An earlier version's work begins again. A part cannot clear it, as other parts may be at work.
  if (version < plan_version && !part_) return false;
  if (version == plan_version && parts == (part_ ? part_->count : 0) &&
      old["plan"].dump() == plan_.dump()) {
    done_ = {names.begin(), names.end()};
    return true;
  }
  if (part_ && !is_part() && old.is_null())
    fail(ErrorKind::not_found, "{}: there is no such unfinished output.", folder);
  // Other parts may be at work though none has a marker yet.
  if (part_ ? old.is_null() : overwrite || (names.empty() && !is_later)) return false;
  const std::string_view place = store_->is_distant() ? "all of the output" : "it";
  if (version != plan_version) {
    fail({ErrorKind::exists, is_later ? "later_version" : "earlier_version"},
         "{}: it holds the unfinished work of {} voxmill. Finish it with that, or remove {} to "
         "start again.",
         folder, is_later ? "a later" : "an earlier", place);
  }
  const std::string cause =
      parts == (part_ ? part_->count : 0) ? fmt::format("with another input or other options ({})",
                                                        first_difference(old["plan"], plan_))
      : parts == 0 ? "without parts"
                   : fmt::format("in {}, which voxmill finish completes", counted(parts, "part"));
  fail(
      {ErrorKind::exists, "unfinished_output"},
      "{}: it holds the unfinished work of a run {}. Go on as before, or remove {} to start again.",
      folder, cause, place);
}

void Journal::require_parts() const {
  std::vector<int> missing;
  for (int i = 0; part_ && !is_part() && i < part_->count; ++i) {
    if (!done_.contains(name_of("part", i))) missing.push_back(i);
  }
  if (missing.empty()) return;
  const bool one = missing.size() == 1;
  fail({ErrorKind::not_found, "missing_parts"},
       "{}: part{} {} of {} {} missing. Run {}, or wait, and then finish.", store_->name(""),
       one ? "" : "s", as_ranges(missing), part_ ? part_->count : 0, one ? "is" : "are",
       one ? "it" : "them");
}

bool Journal::is_own(Index job, bool shared) const {
  return !part_ || !is_part() || (shared && (shared_so_far_ + job) % part_->count == part_->index);
}

bool Journal::is_due(std::string_view stem, Index job, bool shared) const {
  return is_own(job, shared) && !done_.contains(name_of(stem, job));
}

Index Journal::review(std::string_view stem, Index count, bool shared,
                      const std::function<bool(Index, const Json&)>& holds) {
  Index withdrawn = 0;
  for (Index job = 0; job < count; ++job) {
    const std::string name = name_of(stem, job);
    if (!is_own(job, shared) || !done_.contains(name) || holds(job, marker(stem, job))) continue;
    store_->remove(join_key(markers, name));
    done_.erase(name);
    ++withdrawn;
  }
  // The removal must outlast a power cut, as the input may change back when the job's files are
  // half new.
  if (withdrawn > 0 && !store_->is_distant()) File::open(store_->name(markers)).sync();
  return withdrawn;
}

Index Journal::left(std::string_view stem, Index count, bool shared) const {
  Index due = 0;
  for (Index job = 0; job < count; ++job) due += is_due(stem, job, shared) ? 1 : 0;
  return due;
}

void Journal::run(std::string_view stem, Index count, bool shared,
                  const std::function<Json(Index)>& work) {
  for (Index job = 0; job < count; ++job) {
    if (is_due(stem, job, shared)) mark(name_of(stem, job), work(job));
  }
  shared_so_far_ += shared ? count : 0;
}

void Journal::mark(const std::string& name, const Json& content) {
  store_->put_durably(join_key(markers, name), bytes_of(content.dump()));
  done_.insert(name);
}

Json Journal::marker(std::string_view stem, Index job) const {
  const std::string key = join_key(markers, name_of(stem, job));
  return naming(store_->name(key), [&] { return Json::parse(store_->get_text(key).value_or("")); });
}

void Journal::end_part() {
  if (part_) mark(name_of("part", part_->index), true);
}

Json Journal::settle(std::string_view name, const Json& proposal) const {
  const std::string key = fmt::format("{}.json", name);
  write_once(store_->name(key), proposal.dump());
  return naming(store_->name(key), [&] { return Json::parse(store_->get_text(key).value_or("")); });
}

void Journal::close() {
  if (std::exchange(done_, {}).empty() || store_->is_distant()) return;
  store_->remove("void");  // A run that was killed after this point has left it.
  move_path(store_->name(markers), store_->name("void"));
  File::open(store_->name("")).sync();
}

void write_once(const Path& path, std::string_view text) {
  if (is_present(path)) return;
  const Path own = fmt::format("{}.{:08x}{:x}", path.native(), std::random_device()(), ::getpid());
  write_text(own, text);
  File::open(own).sync();
  // Unlike a rename, a link replaces nothing. Some file systems have none.
  if (::link(own.c_str(), path.c_str()) != 0 && errno != EEXIST && !is_present(path))
    move_path(own, path);
  remove_tree(own);
}

std::optional<Unfinished> read_unfinished(const Store& store) {
  const Json plan = read_plan(store);
  if (plan[Journal::version_key].is_null()) return std::nullopt;
  Unfinished unfinished{plan["parts"].is_integer() ? static_cast<int>(plan["parts"].integer(""))
                                                   : 0};
  if (plan["recipe"].is_object()) unfinished.recipe = plan["recipe"].dump();
  unfinished.plan = plan["plan"];
  return unfinished;
}

}  // namespace voxmill
