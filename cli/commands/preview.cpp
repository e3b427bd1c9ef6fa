#include "shared_flags.h"
#include "values.h"

namespace voxmill::cli {

Command preview_command() {
  struct Values {
    std::string in;
    std::string out;
    PreviewOptions options;
    RunFlags running;
  };
  const auto values = std::make_shared<Values>();
  PreviewOptions& options = values->options;
  Command command{"preview", "Draw three orthogonal views of a volume as a PNG",
                  "voxmill preview embryo.ome.zarr embryo.png --max --tracks embryo.geff"};
  command.add_positional("IN", input_help, values->in);
  command.add_positional("OUT", "A name that ends in .png", values->out);
  command.add(
      "Picture",
      {
          {"--max", "", "Maximum projections, in place of slices", set(options.projection)},
          {"--at", "Z,Y,X", "Where the slices cross, in voxels (default: the middle)",
           [&](Text text) { options.at = parse_integers(text); }},
          {"--time", "T", "The time point (default 0)", count_in(options.time, 0)},
          {"--size", "N", "Pixels along the longest side (default 512)",
           count_in(options.size, 16)},
          {"--labels", "NAME", "Which of the image's labels to outline, or none (default: all)",
           store_in(options.labels)},
          {"--tracks", "GRAPH", "Draw this graph's nodes and links", store_in(options.tracks)},
          {"--picks", "PICKS", "Mark these: a STAR, Dynamo or TSV file, or a search's folder",
           store_in(options.picks)},
          {"--name", "NAME",
           "The volume's name or Dynamo number in those picks (default: by its file name)",
           store_in(options.name)},
      });
  command.add(parameters_of(options.input));
  command.add("Running",
              {{"--overwrite", "", "Replace an output that exists", set(options.overwrite)}});
  values->running.add_to(command);
  command.run = [values] {
    values->running.watch(
        [&](const RunOptions& run) { preview(values->in, values->out, values->options, run); });
    values->running.conclude("wrote " + values->out + ".");
  };
  return command;
}

}  // namespace voxmill::cli
