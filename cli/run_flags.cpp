#include "run_flags.h"

#include <algorithm>
#include <cstdio>

#include "console.h"
#include "interrupt.h"
#include "values.h"
#include "voxmill/voxmill.h"

namespace voxmill::cli {

void RunFlags::add_to(Command& command) {
  command.add(
      "Running",
      {
          {"--memory", "SIZE",
           "Cap on the whole process, such as 512M (default: half of what there is)",
           [this](Text text) { options_.memory = parse_bytes(text); }},
          {"--device", "D",
           "Where to compute: auto (default), cpu, cuda[:I] or opencl[:I]; see voxmill devices",
           store_in(options_.device)},
          {"--profile", "", "Print time and bytes per stage, kernel and copy", set(profile_)},
      });
  add_for_tables(command);
}

void RunFlags::add_for_tables(Command& command) {
  command.add("Running", {{"--threads", "N", "Number of threads (default: one for each core)",
                           count_in(options_.threads, 1)},
                          {"--quiet", "", "Print only errors and warnings", set(quiet_)}});
}

void RunFlags::add_to(Command& command, bool& dry_run) {
  add_to(command);
  const auto take_part = [this](Text text) {
    const std::size_t slash = text.find('/');
    if (slash == std::string::npos)
      throw Error(ErrorKind::invalid_argument, "'" + text + "' is not a part, such as 0/8.");
    Part part{parse_count(text.substr(0, slash), 0), parse_count(text.substr(slash + 1), 1)};
    if (part.index >= part.count)
      throw Error(ErrorKind::invalid_argument, "parts count from 0, so the last is " +
                                                   std::to_string(part.count - 1) +
                                                   text.substr(slash) + ".");
    options_.part = std::move(part);
  };
  command.add("Running",
              {{"--dry-run", "", "Print the plan, and write nothing", set(dry_run)},
               {"--part", "I/N",
                "Do only part I, from 0, of N. After all of them, run voxmill finish", take_part},
               {"--job-size", "SIZE", "Size of the voxels that an interruption loses (default 1G)",
                [this](Text text) { options_.job_bytes = parse_bytes(text); }}});
}

void RunFlags::watch(const std::function<void(const RunOptions&)>& work) const {
  ProgressDisplay display;
  RunOptions options = options_;
  options.progress = [&](const Progress& progress) {
    check_interrupt();
    if (!quiet_) display.update(progress);
  };
  options.note = [&](const Remark& remark) {
    display.clear();
    if (!quiet_ || remark.is_warning) tell(remark);
  };
  if (profile_) options.profile = [](const std::string& text) { std::fputs(text.c_str(), stderr); };
  defer_interrupts();
  work(options);
}

void RunFlags::watch_with_late_notes(const std::function<void(const RunOptions&)>& work) const {
  watch([&](const RunOptions& options) {
    std::vector<Remark> kept;
    RunOptions patient = options;
    patient.note = [&](const Remark& remark) { kept.push_back(remark); };
    work(patient);
    std::ranges::for_each(kept, options.note);
  });
}

void RunFlags::conclude(const std::string& text) const {
  if (!quiet_) say(text);
}

void RunFlags::run(const std::string& output, bool dry_run,
                   const std::function<Report(const RunOptions&)>& work) const {
  const auto start = std::chrono::steady_clock::now();
  Report report;
  watch([&](const RunOptions& options) { report = work(options); });
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (dry_run) {
    print(report.plan);
  } else if (const auto& part = options_.part; part && is_part()) {
    conclude("part " + std::to_string(part->index) + " of " + std::to_string(part->count) +
             " is done, in " + format_duration(elapsed.count()) +
             ". After all of them, run voxmill finish " + output + ".");
  } else if (report.bytes_written > 0) {
    conclude("wrote " + format_bytes(static_cast<double>(report.bytes_written)) + " to " + output +
             " in " + format_duration(elapsed.count()) + ".");
  } else {
    conclude("done; no chunk of " + output + " had to be stored.");
  }
}

}  // namespace voxmill::cli
