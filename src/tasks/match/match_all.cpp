// Searches a batch of tomograms. Each gets a folder, and one file holds the picks of all.

#include <map>

#include "base/bytes.h"
#include "store/guard.h"
#include "store/staging.h"
#include "tasks/match/picks/pick_reading.h"
#include "tasks/match/request.h"
#include "tasks/match/search_recipe.h"
#include "voxmill/parts.h"
#include "voxmill/voxmill.h"

namespace voxmill::matching {
namespace {

constexpr std::string_view version_key = "voxmill_matches";
constexpr int list_version = 1;

bool is_one_part(const RunOptions& run) {
  return run.part && run.part->index < run.part->count;
}

bool is_folder_name(const std::string& name) {
  return !name.empty() && name != "." && name != ".." && name.find('/') == std::string::npos &&
         name != list_file && name != picks_file && !name.ends_with(".partial");
}

std::vector<std::string> name_all(const std::vector<Volume>& tomograms,
                                  const std::function<MatchOptions(std::size_t)>& options_for) {
  std::map<std::string, std::string> files;
  std::vector<std::string> names;
  for (const Volume& tomogram : tomograms) {
    const std::string& file = Volume::State::of(tomogram).name();
    const std::string given = options_for(names.size()).name;
    const std::string& name = names.emplace_back(given.empty() ? tomogram_name(tomogram) : given);
    if (!given.empty() && !is_folder_name(name))
      fail(ErrorKind::mismatch, "{}: it is called '{}', which cannot be the name of a folder.",
           file, name);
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

const std::string& checked_name(const Json& entry) {
  const std::string& name = entry.string("a tomogram's name");
  if (!is_folder_name(name)) fail(ErrorKind::corrupt, "'{}' is not the name of a tomogram.", name);
  return name;
}

std::vector<std::string> read_names(const Path& folder) {
  const Path path = folder / list_file;
  return naming(path.native(), [&] {
    const Json list = Json::parse(File::open(path).read_start(16 * mebibyte));
    if (list[version_key].integer(version_key) > list_version)
      fail({ErrorKind::unsupported, "later_version"},
           "it is from a later voxmill. Upgrade to read it.");
    std::vector<std::string> names;
    for (const Json& entry : list["tomograms"].array("tomograms"))
      names.push_back(checked_name(entry));
    if (names.empty()) fail(ErrorKind::corrupt, "it lists no tomogram.");
    return names;
  });
}

/// Returns options that put the tomogram's name before each remark.
RunOptions with_name_in_remarks(const std::string& name, RunOptions run) {
  if (run.note)
    run.note = [name, pass = run.note](const Remark& remark) { pass(about(name, remark)); };
  return run;
}

/// Adds the tomograms to the folder's list, in which those of earlier batches stay.
void add_to_list(const Path& folder, const std::vector<std::string>& names) {
  std::vector<std::string> all =
      is_file(folder / list_file) ? read_names(folder) : std::vector<std::string>();
  std::erase_if(all, [&](const std::string& name) {
    return std::ranges::count(names, name) > 0 || !is_present(folder / name);
  });
  all.insert(all.end(), names.begin(), names.end());
  const Json list =
      Json::Object{{std::string(version_key), list_version}, {"tomograms", Json::list(all)}};
  open_folder_store(folder)->put_durably(list_file, bytes_of(list.dump()));
}

void skip_finished(const Path& output, const RunOptions& run) {
  if (run.note) run.note(make_note("searched_already", "it has been searched already."));
  if (!is_one_part(run)) Staging::tidy(output.native() + ".partial");
}

/// Writes the picks of all listed tomograms to the folder's picks.star, and returns their searches.
std::vector<Match> gather_picks(const Path& folder, const RunOptions& run) {
  const std::vector<std::string> names = read_names(folder);
  std::vector<Match> results = open_matches(std::filesystem::absolute(folder));
  std::vector<TomogramPicks> picks;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string& name = results.at(i).name();
    const PickFrame frame = Match::State::of(results[i]).record.pick_frame();
    const auto own = read_pick_file(folder / names[i] / picks_file, {frame.stored(), name}, true);
    picks.push_back({results[i].scores(), frame.to_searched(own.picks), name, results[i]});
  }
  write_picks(folder / picks_file, picks, {.overwrite = true}, run);
  return results;
}

Report run_recorded_search(const Recipe& recipe, const RunOptions& run) {
  const SearchArguments search = search_from(recipe);
  return match(search.tomogram, search.particle, search.options, run).report();
}

/// A recipe comes from a file, and must not lead the write to another place than `output`.
Report finish_into(const Path& output, const Recipe& recipe, const RunOptions& run) {
  const Path written = recipe.output.circumstances["output"].string_or("");
  if (full_name(written) != full_name(output))
    fail(ErrorKind::mismatch, "{}: its parts wrote to {}, and only that can be finished.",
         output.native(), written.native());
  return run_recorded_search(recipe, run);
}

/// Completes the search of one tomogram, of which `entry` is the name and the fingerprint.
void finish_in_batch(const Path& output, const Json& entry, RunOptions run) {
  if (is_file(output / record_file) &&
      Json(read_record(output).fingerprint) == entry["fingerprint"]) {
    skip_finished(output, run);
    return;
  }
  run.part = find_parts(output);
  const Recipe recipe = run.part ? Recipe::from_text(run.part->recipe) : Recipe();
  if (std::ranges::count(recipe.output.circumstances["batch"].items(), entry) == 0)
    fail({ErrorKind::not_found, "search_not_begun"},
         "{}: no part has begun its search. Run all parts again, and then finish.",
         output.native());
  finish_into(output, recipe, run);
}

}  // namespace

std::vector<Match> match_each(const std::vector<Volume>& tomograms, const Volume& particle,
                              const Path& folder,
                              const std::function<MatchOptions(std::size_t)>& options_for,
                              const RunOptions& run) {
  const std::vector<std::string> names = name_all(tomograms, options_for);
  // A folder that holds only the work of other parts counts as new.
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
  const auto own_options = [&](std::size_t i) {
    MatchOptions options = options_for(i);
    options.output = folder / names[i];
    return options;
  };
  // An atomic model is drawn anew for each tomogram's voxel size.
  const Recipe& given = Volume::State::of(particle).recipe;
  const bool is_model = given.source.name == model_source && given.steps.empty();
  const auto particle_for = [&](std::size_t i) {
    return is_model ? open_template(path_of(given.source), tomograms[i]) : particle;
  };
  std::vector<Match> results;
  std::vector<bool> finished;
  Json batch;
  bool dry_run = false;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const MatchOptions options = own_options(i);
    dry_run = options.dry_run;
    RunOptions checking = with_name_in_remarks(names[i], run);
    if (!dry_run) checking.note = nullptr;
    const MatchPlan planned = plan_match(tomograms[i], particle_for(i), options, checking);
    if (!planned.is_finished) require_within(options.output, folder);
    finished.push_back(planned.is_finished);
    results.push_back(planned.plan);
    batch.push_back(Json::Object{
        {"name", names[i]}, {"fingerprint", Match::State::of(planned.plan).record.fingerprint}});
  }
  if (dry_run) return results;

  if (!is_one_part(run)) add_to_list(folder, names);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const RunOptions own = with_name_in_remarks(names[i], run);
    if (finished[i]) {
      skip_finished(folder / names[i], own);
    } else {
      match_in_batch(tomograms[i], particle_for(i), own_options(i), own, batch);
    }
  }
  if (is_one_part(run)) return results;
  results = gather_picks(folder, run);
  return {results.end() - std::ssize(names), results.end()};
}

}  // namespace voxmill::matching

namespace voxmill {

using namespace matching;

std::vector<Match> match_all(const std::vector<Volume>& tomograms, const Volume& particle,
                             const std::filesystem::path& folder,
                             const std::function<MatchOptions(const std::string&)>& options_for,
                             const RunOptions& run) {
  const auto by_stem = [&](std::size_t i) { return options_for(tomogram_stem(tomograms[i])); };
  return match_each(tomograms, particle, folder, by_stem, run);
}

Report finish_search(const Recipe& recipe, const RunOptions& run) {
  const Json::Array& batch = recipe.output.circumstances["batch"].items();
  const Path folder = path_of(recipe.output);
  if (batch.empty()) return finish_into(folder, recipe, run);
  std::vector<std::string> names;
  for (const Json& entry : batch) {
    const std::string& name = names.emplace_back(checked_name(entry["name"]));
    if (is_present(folder / (name + ".partial"))) require_within(folder / name, folder);
  }
  add_to_list(folder, names);
  for (std::size_t i = 0; i < names.size(); ++i)
    finish_in_batch(folder / names[i], batch[i], with_name_in_remarks(names[i], run));
  return combined_report(gather_picks(folder, run));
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
