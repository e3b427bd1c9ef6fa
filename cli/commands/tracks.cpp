#include <fmt/format.h>
#include <fmt/ranges.h>

#include "console.h"
#include "shared_flags.h"
#include "values.h"

namespace voxmill::cli {
namespace {

constexpr const char* graph_help =
    "GEFF, TrackMate XML, a Cell Tracking Challenge folder, CSV or a submission table";

struct TracksValues {
  std::string in;
  std::string out;
  std::string image;
  TrackWriteOptions writing;
  std::optional<std::int64_t> frames;
  bool json = false;
  bool require_tracks = false;
  RunFlags running;
};

void add_output(Command& command, TracksValues& values) {
  TrackWriteOptions& writing = values.writing;
  command.add_positional("IN", graph_help, values.in);
  command.add_positional("OUT", "TrackMate if it ends in .xml, CSV if in .csv, and otherwise GEFF",
                         values.out);
  command.add(
      "Output",
      {
          {"--format", "F", "geff, trackmate, ctc, csv or submission", store_in(writing.format)},
          {"--zarr-format", "2|3", "Of GEFF (default: the input's, or 3). geff-java reads only 2",
           count_in(writing.zarr_format, 2)},
          {"--dataset", "NAME", "In a submission table that is read or written",
           store_in(writing.dataset)},
          {"--like", "IMAGE",
           "For ctc and submission, the time-lapse whose voxels count. For GEFF, the one that the "
           "graph was made on",
           store_in(writing.like)},
          {"--overwrite", "", "Replace an output that exists", set(writing.overwrite)},
          {"--units", "pixel|um",
           "What the input's z, y and x count: pixel, or a length (default: what the input says)",
           store_in(writing.units)},
      });
  values.running.add_for_tables(command);
}

Command count_command() {
  const auto values = std::make_shared<TracksValues>();
  Command command{"tracks info",
                  "Count the nodes, edges, divisions, tracklets and lineages of a graph",
                  "voxmill tracks info embryo.geff"};
  command.add_positional("GRAPH", graph_help, values->in);
  command.add("Options",
              {{"--json", "", "For programs", set(values->json)},
               {"--dataset", "NAME", "Of a submission table", store_in(values->writing.dataset)}});
  command.run = [values] {
    print(read_tracks(values->in, {values->writing.dataset}).describe(), values->json);
  };
  return command;
}

Command list_command() {
  const auto values = std::make_shared<TracksValues>();
  Command command{"tracks list",
                  "List the datasets of a folder: NAME.zarr, with NAME.geff beside it",
                  "voxmill tracks list train"};
  command.add_positional("DIR", "The folder", values->in);
  command.add("Options",
              {{"--require-tracks", "", "Only those with a graph", set(values->require_tracks)}});
  command.run = [values] {
    const std::vector<DatasetPaths> datasets = list_datasets(values->in, values->require_tracks);
    if (datasets.empty()) say(values->in + " holds no dataset.");
    for (const DatasetPaths& dataset : datasets) {
      std::string image;
      try {
        const Volume volume = open(dataset.image);
        image = fmt::format("{} {} {}", volume.axes(), fmt::join(volume.shape(), " x "),
                            dtype_name(volume.dtype()));
      } catch (const Error& error) {
        say(error.what());
        image = "unreadable";
      }
      print(
          fmt::format("{}\t{}\t{}\n", one_line(dataset.name), image,
                      dataset.tracks.empty() ? "no tracks" : one_line(dataset.tracks.filename())));
    }
  };
  return command;
}

Command translate_command() {
  const auto values = std::make_shared<TracksValues>();
  Command command{
      "tracks convert",
      "Write a graph in another format; or a folder of graphs as one submission table, and back",
      "voxmill tracks convert session.xml embryo.geff"};
  add_output(command, *values);
  command.run = [values] {
    values->running.watch([&](const RunOptions& run) {
      const std::int64_t count = convert_tracks(values->in, values->out, values->writing, run);
      values->running.conclude(
          fmt::format("wrote {} to {}.", counted(count, "graph"), values->out));
    });
  };
  return command;
}

void check_outputs(const TracksValues& values) {
  namespace fs = std::filesystem;
  const auto lies_in = [](const fs::path& path, const fs::path& folder) {
    const fs::path relative = fs::weakly_canonical(fs::absolute(path))
                                  .lexically_relative(fs::weakly_canonical(fs::absolute(folder)));
    return !relative.empty() && *relative.begin() != "..";
  };
  const fs::path in =
      fs::path(values.in).has_filename() ? values.in : fs::path(values.in).parent_path().native();
  const bool is_image = in.extension() == ".zarr";
  for (const fs::path& input :
       {in, is_image ? fs::path(in).replace_extension(".geff") : fs::path(in) += ".geff",
        fs::path(in) += ".ome.geff"}) {
    std::error_code ignored;
    if (fs::exists(values.out, ignored) &&
        (lies_in(values.out, input) || fs::equivalent(values.out, input, ignored)))
      throw Error(ErrorKind::exists, values.out + ": it is the input. Choose another output.");
  }
  if (!values.image.empty() && lies_in(values.out, values.image))
    throw Error(ErrorKind::invalid_argument, "the graph must lie beside the image, not in it.");
}

Command reverse_command() {
  const auto values = std::make_shared<TracksValues>();
  Command command{"tracks reverse-time",
                  "Turn a graph round in time, so that divisions become merges",
                  "voxmill tracks reverse-time embryo.geff reversed.geff --image reversed.zarr"};
  command.add("Options", {{"--frames", "N",
                           "Of the time-lapse (default: as many as the graph's own image has)",
                           count_in(values->frames, 1)},
                          {"--image", "OUT.zarr", "Also write the dataset's image, reversed",
                           store_in(values->image)}});
  add_output(command, *values);
  command.run = [values] {
    values->running.watch([&](const RunOptions& run) {
      const Tracks graph = read_tracks(values->in, {values->writing.dataset}, run);
      check_outputs(*values);
      const Tracks reversed = graph.reverse_time(values->frames);
      std::optional<Volume> image;
      if (!values->image.empty()) {
        image = open(find_dataset(values->in).image).reverse_time();
        if (values->frames && values->frames != image->shape()[0])
          throw Error(ErrorKind::mismatch,
                      fmt::format("{}: its image has {} frames.", values->in, image->shape()[0]));
        image->write(values->image, {.overwrite = values->writing.overwrite, .dry_run = true});
      }
      warn(reversed.notes());
      reversed.write(values->out, values->writing, run);
      if (image) image->write(values->image, {.overwrite = values->writing.overwrite}, run);
      values->running.conclude("wrote " + values->out + (image ? " and " + values->image : "") +
                               ".");
    });
  };
  return command;
}

}  // namespace

std::vector<Command> tracks_commands() {
  return {count_command(), list_command(), translate_command(), reverse_command()};
}

}  // namespace voxmill::cli
