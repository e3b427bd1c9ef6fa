#include "commands/match_flags.h"

namespace voxmill::cli {

Command refine_command() {
  struct Values {
    std::string tomogram;
    std::string particle;
    std::string picks;
    std::string output;
    MatchRequest request;
    OpenOptions opening;
    ExportOptions writing;
    RunFlags running;
  };
  const auto values = std::make_shared<Values>();
  Command command{
      "refine",
      "Fit the positions and angles of any picks to their tomogram. Lengths are angstroms",
      "voxmill refine tomogram.mrc ribosome.mrc picks.star refined.star --tilts TS_01.tlt"};
  command.add_positional("TOMOGRAM", input_help, values->tomogram);
  command.add_positional("TEMPLATE", "A map with the tomogram's contrast, or a PDB or mmCIF file",
                         values->particle);
  command.add_positional(
      "PICKS", "A STAR, Dynamo, TSV, copick or ndjson file. If it has no angles, all are tried",
      values->picks);
  command.add_positional("OUT", "The file to write, which keeps the other columns of PICKS",
                         values->output);
  command.add(refining_parameters(values->request) + geometry_parameters(values->opening) +
              parameters_of(values->writing));
  values->running.add_to(command);
  command.run = [values] {
    const Volume tomogram = open_tomogram(values->tomogram, values->opening);
    values->request.template_file = values->particle;
    std::vector<Pick> refined;
    values->running.watch([&](const RunOptions& run) {
      refined = run_file_refinement(tomogram, values->request, values->picks, values->output,
                                    values->writing, run);
    });
    values->running.conclude("wrote " + counted(std::ssize(refined), "pick") + " to " +
                             values->output + ".");
  };
  return command;
}

}  // namespace voxmill::cli
