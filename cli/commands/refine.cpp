#include "base/fingerprint.h"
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
  command.add_positional("PICKS", "A STAR, Dynamo or TSV file, with angles", values->picks);
  command.add_positional("OUT", "The file to write", values->output);
  command.add(refining_parameters(values->request) + geometry_parameters(values->opening) +
              parameters_of(values->writing));
  values->running.add_to(command);
  command.run = [values] {
    if (full_name(values->picks) == full_name(values->output))
      fail(ErrorKind::exists,
           "{}: it is the input, whose other columns and tomograms would be lost. Choose another "
           "output.",
           values->output);
    const Volume tomogram = open_tomogram(values->tomogram, values->opening);
    ExportOptions writing = values->writing;
    const std::vector<Pick> given = read_picks(values->picks, tomogram, writing);
    if (writing.format != "relion4") writing.tilt_pixel_size.reset();
    values->request.template_file = values->particle;
    values->request.options.name = writing.name;
    writing.dry_run = true;
    write_picks(values->output, {{tomogram, {}}}, writing);
    writing.dry_run = false;
    values->running.watch([&](const RunOptions& run) {
      const std::vector<Pick> refined = run_refinement(tomogram, values->request, given, run);
      write_picks(values->output, {{tomogram, refined}}, writing, run);
    });
    values->running.conclude("wrote " + counted(given.size(), "pick") + " to " + values->output +
                             ".");
  };
  return command;
}

}  // namespace voxmill::cli
