#include "console.h"
#include "shared_flags.h"
#include "values.h"

namespace voxmill::cli {

Command pick_command() {
  struct Values {
    std::string folder;
    std::string output;
    PickOptions picking;
    ExportOptions writing;
    RunFlags running;
  };
  using Text = const std::string&;
  const auto values = std::make_shared<Values>();
  PickOptions& picking = values->picking;
  ExportOptions& writing = values->writing;
  Command command{"pick",
                  "Pick again from the results of match, without searching. Lengths are angstroms",
                  "voxmill pick results particles.star --count 500"};
  command.add_positional("OUTDIR", "What match wrote", values->folder);
  command.add_positional("PICKS", "The file to write", values->output);
  command.add("Picking",
              {
                  {"--false-alarms", "N",
                   "Cut off where noise alone would give this many picks (default 1)",
                   [&](Text text) { picking.false_alarms = parse_real(text); }},
                  {"--count", "N", "Or take the best N",
                   [&](Text text) { picking.count = parse_count(text, 1); }},
                  {"--min-score", "S", "Or take all from this score on",
                   [&](Text text) { picking.min_score = parse_real(text); }},
                  {"--min-distance", "A", "Between picks (default: the mask's radius)",
                   [&](Text text) { picking.min_distance = parse_real(text); }},
                  {"--border", "A", "Stay this far from the tomogram's edges",
                   [&](Text text) { picking.border = parse_real(text); }},
                  {"--whole-voxels", "", "Do not refine positions to a fraction of a voxel",
                   [&](Text /*empty*/) { picking.subvoxel = false; }},
              });
  command.add(
      "Output",
      {
          {"--format", "F",
           "relion5, relion4, warp, dynamo or tsv (default: by .star, .tbl or .tsv)",
           store_in(writing.format)},
          {"--name", "NAME", "Of the tomogram, in place of the search's", store_in(writing.name)},
          {"--tilt-pixel-size", "A", "For relion4: of the unbinned tilt series",
           [&](Text text) { writing.tilt_pixel_size = parse_real(text); }},
          {"--overwrite", "", "Replace a file that exists", set(writing.overwrite)},
      });
  values->running.add_to(command);
  command.run = [values] {
    const Match result = open_match(values->folder);
    values->running.watch([&](const RunOptions& run) {
      // Remarks wait, so that a refusal is the only line.
      std::vector<std::string> notes;
      RunOptions patient = run;
      patient.note = [&](const std::string& note) { notes.push_back(note); };
      const std::vector<Pick> picks = result.pick(values->picking, patient);
      result.write_picks(values->output, picks, values->writing, patient);
      for (const std::string& note : notes) run.note(note);
      values->running.conclude("wrote " + std::to_string(picks.size()) +
                               (picks.size() == 1 ? " pick to " : " picks to ") + values->output +
                               ".");
    });
  };
  return command;
}

}  // namespace voxmill::cli
