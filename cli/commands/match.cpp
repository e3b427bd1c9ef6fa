#include "commands/match_flags.h"

namespace voxmill::cli {
namespace {

struct MatchValues {
  std::vector<std::string> paths;
  MatchRequest request;
  OpenOptions opening;
  RunFlags running;
};

/// Each of these flags takes one file, so a second file after it lands among the paths.
void check_side_files(const MatchValues& values) {
  const FilterOptions& filters = values.request.options.filters;
  for (const auto& [flag, list] :
       {std::pair("--tilts", &filters.tilts), std::pair("--dose", &filters.dose),
        std::pair("--defocus", &filters.defocus)}) {
    const auto* const given = std::get_if<std::filesystem::path>(list);
    if (given == nullptr || !given->has_extension() || to_real(given->native())) continue;
    for (const std::filesystem::path path : values.paths) {
      std::error_code ignored;
      if (path.extension() != given->extension() ||
          (values.paths.size() == 3 && path == values.paths[0] && is_project(path)) ||
          !std::filesystem::is_regular_file(path, ignored))
        continue;
      fail(ErrorKind::invalid_argument,
           "{0}: {1} takes one file. To give each tomogram its own, write {1} '{{name}}{2}'.",
           path.native(), flag, given->extension().native());
    }
  }
}

void run_match(MatchValues& values) {
  const std::vector<std::string>& paths = values.paths;
  if (paths.size() < 3)
    fail(ErrorKind::invalid_argument,
         "TOMOGRAM, TEMPLATE and OUTDIR are required. See voxmill match --help.");
  if (paths.back().empty()) fail(ErrorKind::invalid_argument, "the output folder's name is empty.");
  check_side_files(values);
  MatchRequest& request = values.request;
  request.template_file = paths[paths.size() - 2];
  request.options.output = paths.back();
  if (std::any_of(paths.begin(), paths.end() - 2, is_project)) {
    if (paths.size() > 3)
      fail(ErrorKind::invalid_argument,
           "a project's STAR file takes the place of all tomograms. To search only some, name "
           "them, and pass it as --tilts.");
    values.running.run(paths.back(), request.options.dry_run, [&](const RunOptions& run) {
      return combined_report(run_project(paths[0], in_angstroms(values.opening), request, run));
    });
    return;
  }
  std::vector<Volume> tomograms;
  for (std::size_t i = 0; i + 2 < paths.size(); ++i)
    tomograms.push_back(open_tomogram(paths[i], values.opening));
  values.running.run(paths.back(), request.options.dry_run, [&](const RunOptions& run) {
    return tomograms.size() == 1 ? run_search(tomograms[0], request, run).report()
                                 : combined_report(run_searches(tomograms, request, run));
  });
}

}  // namespace

Command match_command() {
  const auto values = std::make_shared<MatchValues>();
  MatchOptions& options = values->request.options;
  Command command{
      "match", "Search tomograms for a template over all rotations. Lengths are angstroms",
      "voxmill match TS_01.mrc ribosome.mrc results --angular-step 7 --tilts TS_01.tlt --whiten"};
  command.arguments.push_back(
      {.name = "PATHS",
       .placeholder = "TOMOGRAM... TEMPLATE OUTDIR",
       .help = "RELION 5's tomograms.star may stand for the tomograms. The template is a map with "
               "the tomograms' contrast, or a PDB or mmCIF file. "
               "OUTDIR gets the scores, their rotations and picks.star",
       .take = [&paths = values->paths](Text text) { paths.push_back(text); },
       .repeats = true});
  command.add(parameters_of(values->request));
  add_whole_voxels_flag(command, options.picking);
  command.add(geometry_parameters(values->opening));
  values->running.add_to(command, options.dry_run);
  command.run = [values] { run_match(*values); };
  return command;
}

}  // namespace voxmill::cli
