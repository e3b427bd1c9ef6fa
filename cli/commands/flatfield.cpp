#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "console.h"
#include "shared_flags.h"
#include "values.h"

namespace voxmill::cli {
namespace {

void add_scan_flags(Command& command, ScanOptions& scan) {
  const auto take_exposure = [&](Text text) {
    if (text != "on" && text != "off")
      throw Error(ErrorKind::invalid_argument, "'" + text + "' is neither on nor off.");
    scan.exposure = text == "on";
  };
  command.add(
      "Parts of the scan, in place of the file's. voxmill info shows those",
      {
          {.name = "--flats",
           .placeholder = "SRC[@P]",
           .help = "Any input or silx data URL, as a run at position P; or nabu's file of reduced "
                   "flats. May be repeated",
           .take = [&](Text text) { scan.flats.push_back(text); },
           .repeats = true},
          {.name = "--darks",
           .placeholder = "SRC[@P]",
           .help = "Likewise",
           .take = [&](Text text) { scan.darks.push_back(text); },
           .repeats = true},
          {.name = "--skip-frames",
           .placeholder = "A:B",
           .help = "Leave out frames A to B - 1 of the file. May be repeated",
           .take = [&](Text text) { scan.skip_frames.push_back(parse_range(text)); },
           .repeats = true},
          {"--angles", "SRC",
           "A dataset, such as ::/entry/theta; a text file with degrees on each line; or "
           "FIRST:LAST, both included",
           store_in(scan.angles_from)},
          {"--currents", "SRC", "A dataset or text file with the ring current of each frame",
           store_in(scan.currents_from)},
          {"--exposure", "on|off", "Whether the file's exposure times count (default on)",
           take_exposure},
      });
}

void add_correction_flags(Command& command, FlatFieldOptions& options) {
  command.add(
      "Correction",
      {
          {"--interpolation", "I", "Between runs: linear (default) or nearest",
           store_in(options.interpolation)},
          {"--current", "RULE",
           "per-flat (default where currents are known), off, or as nabu: nearest or interpolated",
           store_in(options.current)},
          {"--flat-method", "M", "Of a run of flats: median (default) or mean",
           store_in(options.flat_method)},
          {"--dark-method", "M", "Of a run of darks: mean (default) or median",
           store_in(options.dark_method)},
          {"--nan-value", "V",
           "In place of results that are not finite (default 1); none keeps them",
           [&](Text text) {
             options.nan_value =
                 text == "none" || text == "None" ? std::nullopt : std::optional(parse_real(text));
           }},
          {"--distortion", "", "Move the flat onto each projection, for a beam that drifts",
           set(options.distortion)},
          {"--distortion-tile", "N",
           "The side of what moves as one (default 100 pixels); implies --distortion",
           [&](Text text) {
             options.distortion_tile = parse_count(text, 1);
             options.distortion = true;
           }},
          {"--hot-pixels", "T", "Replace pixels this far above their 3 x 3 median, such as 0.1",
           real_in(options.hot_pixels)},
          {"--double-flat", "", "Divide by the mean projection, against rings",
           set(options.double_flat)},
          {"--minus-log", "", "Write -ln of the result, clipped to 1e-6 to 10",
           set(options.minus_log)},
          {"--trust-scan", "",
           "Use flats, darks, projections and angles as they are, even if they seem wrong",
           set(options.trust_scan)},
      });
}

/// Lets --bin take Y,X. A single factor holds for z too, as in every command, and gets a note.
void adapt_bin_flag(Command& command, std::vector<std::string>& notes) {
  Argument& bin = *std::ranges::find(command.arguments, "--bin", &Argument::name);
  bin.help = "Average blocks of this many voxels; Y,X bins the detector alone";
  bin.take = [take = bin.take, &notes](Text text) {
    const auto commas = std::ranges::count(text, ',');
    take(commas == 1 ? "1," + text : text);
    if (commas == 0 && parse_real(text) > 1) {
      notes.push_back(fmt::format(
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
    ScanOptions scan;
    FlatFieldOptions correction;
    StepFlags steps;
    WriteOptions layout;
    RunFlags running;
    std::vector<std::string> notes;
  };
  const auto values = std::make_shared<Values>();
  Command command{"flatfield",
                  "Correct the projections of a tomography scan with its flats and darks",
                  "voxmill flatfield scan.nx corrected.ome.zarr --minus-log"};
  command.add_positional("SCAN", "NXtomo, NeXus or Data Exchange; or any input, with --flats",
                         values->in);
  command.add_positional("OUT", "Its ending says what to write: .zarr, .tif or .mrc", values->out);
  add_scan_flags(command, values->scan);
  add_correction_flags(command, values->correction);
  add_input_flags(command, values->scan.input);
  values->steps.add_to(command);
  adapt_bin_flag(command, values->notes);
  add_layout_flags(command, values->layout);
  values->running.add_to(command, values->layout.dry_run);
  command.run = [values] {
    values->scan.crop = values->steps.take_crop();
    const Scan scan = open_scan(values->in, values->scan, values->correction);
    Report report;
    values->running.run(values->out, values->layout.dry_run, [&](const RunOptions& run) {
      // All that can be refused is, before a flat is read.
      report = rehearse(scan.outline(), values->steps, values->out, values->layout, run);
      warn(scan.notes());
      warn(values->notes);
      if (values->layout.dry_run) {
        report.plan.insert(0, scan.describe());
        return report;
      }
      const Volume corrected = scan.corrected(run);
      const std::vector<std::string> notes = corrected.notes();
      warn({notes.begin() + std::ssize(scan.notes()), notes.end()});
      report = convert(corrected, values->steps, values->out, values->layout, run);
      return report;
    });
    if (values->layout.dry_run) return;
    std::istringstream lines(scan.describe() + summarise(report, values->correction));
    for (std::string line; std::getline(lines, line);) values->running.conclude(line);
  };
  return command;
}

}  // namespace voxmill::cli
