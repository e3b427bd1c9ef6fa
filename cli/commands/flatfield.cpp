#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "console.h"
#include "output/convert.h"
#include "shared_flags.h"
#include "tasks/tomography/parameters.h"

namespace voxmill::cli {
namespace {

/// A size for the tiles says that the distortion is wanted.
void adapt_tile_flag(Command& command, FlatFieldOptions& options) {
  Argument& tile = *std::ranges::find(command.arguments, "--distortion-tile", &Argument::name);
  tile.take = [take = tile.take, &options](Text text) {
    take(text);
    options.distortion = true;
  };
}

/// Lets --bin take Y,X. A single factor holds for z too, as in every command, and gets a note.
void adapt_bin_flag(Command& command, std::vector<Remark>& notes) {
  Argument& bin = *std::ranges::find(command.arguments, "--bin", &Argument::name);
  bin.help = "Average blocks of this many voxels; Y,X bins the detector alone";
  bin.take = [take = bin.take, &notes](Text text) {
    const auto commas = std::ranges::count(text, ',');
    take(commas == 1 ? "1," + text : text);
    if (commas == 0 && to_real(trim(text)) > 1) {
      notes.push_back(make_warning(
          "projections_binned",
          "--bin {0} also averages every {0} projections, and their angles. To bin the detector "
          "alone, pass --bin 1,{0},{0}; if that is meant, --bin {0},{0},{0}.",
          text));
    }
  };
}

/// Empty if no pixel was odd.
std::string summarise(const Report& report, const FlatFieldOptions& options) {
  std::vector<std::string> counts;
  if (report.not_finite > 0) {
    counts.push_back(fmt::format(
        "{} were not finite and were {}", report.not_finite,
        options.nan_value ? fmt::format("replaced by {}", *options.nan_value) : "kept"));
  }
  if (options.hot_pixels) counts.push_back(fmt::format("{} were hot", report.hot));
  if (report.not_positive > 0)
    counts.push_back(fmt::format("{} were not positive", report.not_positive));
  if (counts.empty()) return "";
  return fmt::format("of {} pixels, {}.", report.corrected, fmt::join(counts, "; "));
}

}  // namespace

Command flatfield_command() {
  struct Values {
    std::string in;
    std::string out;
    ScanRequest request;
    StepFlags steps;
    WriteOptions layout;
    RunFlags running;
    std::vector<Remark> notes;
  };
  const auto values = std::make_shared<Values>();
  Command command{"flatfield",
                  "Correct the projections of a tomography scan with its flats and darks",
                  "voxmill flatfield scan.nx corrected.ome.zarr --minus-log"};
  command.add_positional("SCAN", "NXtomo, NeXus or Data Exchange; or any input, with --flats",
                         values->in);
  command.add_positional("OUT", "Its ending says what to write: .zarr, .tif or .mrc", values->out);
  command.add(parameters_of(values->request));
  adapt_tile_flag(command, values->request.correction);
  add_step_flags(command, values->steps);
  adapt_bin_flag(command, values->notes);
  command.add(parameters_of(values->layout), {layout_group, running_group});
  values->running.add_to(command, values->layout.dry_run);
  command.run = [values] {
    Conversion writing{
        .output = values->out, .steps = values->steps.steps(), .layout = values->layout};
    // The scan crops by itself, so that it reads no more of the flats than it needs.
    if (const auto crop = std::ranges::find(writing.steps, "crop", &Call::name);
        crop != writing.steps.end()) {
      set_arguments(parameters_of(values->request),
                    Json::Object{{"crop", crop->arguments["ranges"]}});
      writing.steps.erase(crop);
    }
    const Scan scan = open_scan(values->in, values->request.scan, values->request.correction);
    Report report;
    values->running.run(values->out, values->layout.dry_run, [&](const RunOptions& run) {
      // All that can be refused is, before a flat is read.
      Conversion trial = writing;
      RunOptions quiet = run;
      if (!std::exchange(trial.layout.dry_run, true)) quiet.note = nullptr;
      report = write_after_steps(scan.outline(), trial, quiet);
      warn(scan.notes());
      warn(values->notes);
      if (values->layout.dry_run) {
        report.plan.insert(0, scan.describe());
        return report;
      }
      const Volume corrected = scan.corrected(run);
      const std::vector<Remark> notes = corrected.notes();
      warn({notes.begin() + std::ssize(scan.notes()), notes.end()});
      report = write_after_steps(corrected, writing, run);
      return report;
    });
    if (values->layout.dry_run) return;
    std::istringstream lines(scan.describe() + summarise(report, values->request.correction));
    for (std::string line; std::getline(lines, line);) values->running.conclude(line);
  };
  return command;
}

}  // namespace voxmill::cli
