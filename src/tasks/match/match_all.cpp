// Many tomograms: a folder for each, and one file of all their picks.

#include <map>

#include "base/bytes.h"
#include "store/guard.h"
#include "store/staging.h"
#include "tasks/match/picks/pick_reading.h"
#include "tasks/match/state.h"
#include "tasks/match/template/model.h"
#include "voxmill/voxmill.h"

namespace voxmill::matching {
namespace {

constexpr std::string_view version_key = "voxmill_matches";
constexpr int list_version = 1;

bool is_folder_name(const std::string& name) {
  return !name.empty() && name != "." && name != ".." && name.find('/') == std::string::npos &&
         name != list_file && name != picks_file && !name.ends_with(".partial");
}

std::vector<std::string> name_all(
    const std::vector<Volume>& tomograms,
    const std::function<MatchOptions(const std::string&)>& options_for) {
  std::map<std::string, std::string> files;
  std::vector<std::string> names;
  for (const Volume& tomogram : tomograms) {
    const std::string& file = Volume::State::of(tomogram).name();
    const std::string given = options_for(tomogram_stem(tomogram)).name;
    const std::string& name = names.emplace_back(given.empty() ? tomogram_name(tomogram) : given);
    if (file.empty() || !is_folder_name(name))
      fail(ErrorKind::mismatch, "'{}' gives no name for a folder. Each tomogram must be a file.",
           file);
    if (const auto [other, added] = files.try_emplace(name, file); !added)
      fail(ErrorKind::mismatch,
           "{} and {} would both be called {}. Search them into separate folders, or link them "
           "under names of their own.",
           other->second, file, name);
  }
  if (names.empty()) fail(ErrorKind::invalid_argument, "there is no tomogram to search.");
  return names;
}

std::vector<std::string> read_names(const Path& folder) {
  const Path path = folder / list_file;
  return naming(path.native(), [&] {
    const Json list = Json::parse(File::open(path).read_start(16 * mebibyte));
    if (list[version_key].integer(version_key) > list_version)
      fail(ErrorKind::unsupported, "it is from a later voxmill. Upgrade to read it.");
    std::vector<std::string> names;
    for (const Json& entry : list["tomograms"].array("tomograms")) {
      const std::string& name = names.emplace_back(entry.string("a tomogram's name"));
      if (!is_folder_name(name))
        fail(ErrorKind::corrupt, "'{}' is not the name of a tomogram.", name);
    }
    if (names.empty()) fail(ErrorKind::corrupt, "it lists no tomogram.");
    return names;
  });
}

/// Passes on the notes with the tomogram's name.
RunOptions speaking_of(const std::string& name, RunOptions run) {
  if (run.note)
    run.note = [name, pass = run.note](const Remark& remark) { pass(about(name, remark)); };
  return run;
}

}  // namespace

}  // namespace voxmill::matching

namespace voxmill {

using namespace matching;

std::vector<Match> match_all(const std::vector<Volume>& tomograms, const Volume& particle,
                             const std::filesystem::path& folder,
                             const std::function<MatchOptions(const std::string&)>& options_for,
                             const RunOptions& run) {
  const std::vector<std::string> names = name_all(tomograms, options_for);
  // Other parts may have begun.
  const auto is_unfinished = [](const std::string& name) {
    return name.ends_with(".partial") || name.starts_with(list_file);
  };
  const bool is_fresh =
      !is_present(folder) ||
      (is_folder(folder) && std::ranges::all_of(list_folder(folder), is_unfinished));
  if (!is_fresh && !is_file(folder / list_file))
    fail(ErrorKind::exists,
         "{}: it exists, and is not the output of a search of many tomograms. Choose another "
         "folder.",
         folder.native());
  const auto options_of = [&](std::size_t i) {
    MatchOptions options = options_for(tomogram_stem(tomograms[i]));
    options.output = folder / names[i];
    return options;
  };
  // A model is drawn anew for each voxel size.
  const Path& model = Volume::State::of(particle).origin->path;
  const bool is_model = chain_of(particle).steps().empty() && looks_like_model(model);
  const auto particle_for = [&](std::size_t i) {
    return is_model ? open_template(model, tomograms[i]) : particle;
  };
  std::vector<Match> results;
  std::vector<bool> finished;
  bool dry_run = false;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const MatchOptions options = options_of(i);
    dry_run = options.dry_run;
    RunOptions checking = speaking_of(names[i], run);
    if (!dry_run) checking.note = nullptr;
    const MatchPlan planned = plan_match(tomograms[i], particle_for(i), options, checking);
    if (!planned.is_finished) require_within(options.output, folder);
    finished.push_back(planned.is_finished);
    results.push_back(planned.plan);
  }
  if (dry_run) return results;

  // Those of earlier batches stay.
  std::vector<std::string> all =
      is_file(folder / list_file) ? read_names(folder) : std::vector<std::string>();
  std::erase_if(all, [&](const std::string& name) {
    return std::ranges::count(names, name) > 0 || !is_present(folder / name);
  });
  all.insert(all.end(), names.begin(), names.end());
  const Json list =
      Json::Object{{std::string(version_key), list_version}, {"tomograms", Json::list(all)}};
  const bool is_part = run.part && run.part->index < run.part->count;
  if (!is_part) open_folder_store(folder)->put_durably(list_file, bytes_of(list.dump()));
  for (std::size_t i = 0; i < names.size(); ++i) {
    const RunOptions own = speaking_of(names[i], run);
    if (finished[i] && own.note) own.note("it has been searched already.");
    if (finished[i] && !is_part) Staging::tidy(folder / (names[i] + ".partial"));
    if (!finished[i]) match(tomograms[i], particle_for(i), options_of(i), own);
  }
  if (is_part) return results;
  results = open_matches(std::filesystem::absolute(folder));
  std::vector<TomogramPicks> picks;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::string& name = results[i].name();
    const PickFrame frame = Match::State::of(results[i]).record.pick_frame();
    const auto own = read_pick_file(folder / all[i] / picks_file, {frame.stored(), name}, true);
    picks.push_back({results[i].scores(), frame.to_searched(own), name, results[i]});
  }
  write_picks(folder / picks_file, picks, {.overwrite = true}, run);
  return {results.end() - std::ssize(names), results.end()};
}

std::vector<Match> open_matches(const std::filesystem::path& folder) {
  if (!is_file(folder / list_file)) return {open_match(folder)};
  std::vector<Match> results;
  for (const std::string& name : read_names(folder)) {
    if (!is_present(folder / name))
      fail(ErrorKind::not_found, "{}: {} has not been searched yet. Run the search again to go on.",
           folder.native(), name);
    results.push_back(open_match(folder / name));
  }
  return results;
}

}  // namespace voxmill
