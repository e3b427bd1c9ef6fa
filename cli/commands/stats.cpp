#include "commands/stats_output.h"
#include "console.h"
#include "shared_flags.h"
#include "statistics/limits.h"

namespace voxmill::cli {
namespace {

struct StatsValues {
  std::string in;
  OpenOptions input;
  StepFlags steps;
  StatisticsOptions options{.quantiles = {0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999}};
  HistogramOptions histogram;
  std::string plot;
  bool overwrite = false;
  bool json = false;
  RunFlags running;
};

void run_stats(StatsValues& values) {
  if (!values.plot.empty()) check_plot_path(values.plot, values.overwrite);
  const Volume opened = open(values.in, values.input);
  warn(opened.notes());
  values.options.histogram = values.histogram;
  values.options.per_channel = opened.axes().find('c') != std::string::npos;
  Measured measured{values.in, values.histogram.spacing};
  values.running.watch([&](const RunOptions& run) {
    const Volume volume = with_steps(opened, values.steps.steps(), measuring_limits(run));
    measured.dtype = volume.dtype();
    measured.channel_names = volume.channel_names();
    measured.statistics = volume.statistics(values.options, run);
  });
  print(values.json ? as_json(measured) : as_text(measured));
  if (!values.plot.empty()) save_plot(values.plot, measured, values.overwrite);
}

}  // namespace

Command stats_command() {
  const auto values = std::make_shared<StatsValues>();
  StatsValues& v = *values;
  Command command{"stats", "Print exact statistics and a histogram, pooled and for each channel",
                  "voxmill stats embryo.ome.zarr --quantiles 0.01,0.5,0.99 --plot histogram.svg"};
  command.add_positional("IN", input_help, v.in);
  command.add(parameters_of(v.options) + parameters_of(v.histogram));
  command.add("Output",
              {
                  {"--plot", "F.svg", "Draw the histogram into this SVG file", store_in(v.plot)},
                  {"--overwrite", "", "Replace a plot that exists", set(v.overwrite)},
                  {"--json", "", "Print JSON, for programs", set(v.json)},
              });
  command.add(parameters_of(v.input));
  add_step_flags(command, v.steps);
  v.running.add_to(command);
  command.run = [values] { run_stats(*values); };
  return command;
}

}  // namespace voxmill::cli
