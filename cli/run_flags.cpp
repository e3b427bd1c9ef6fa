#include "run_flags.h"

#include <algorithm>
#include <cstdio>

#include "console.h"
#include "interrupt.h"
#include "recipe/option_tables.h"

namespace voxmill::cli {

namespace {

Part parse_part(Text text) {
  const std::vector<std::string_view> halves = split(text, '/');
  const std::int64_t index = to_integer(halves.front()).value_or(-1);
  const std::int64_t count = to_integer(halves.back()).value_or(0);
  if (halves.size() != 2 || index < 0 || count < 1 || !std::in_range<int>(count))
    fail(ErrorKind::invalid_argument, "'{}' is not a part, such as 0/8.", text);
  if (index >= count)
    fail(ErrorKind::invalid_argument, "parts count from 0, so the last is {}/{}.", count - 1,
         count);
  return {static_cast<int>(index), static_cast<int>(count)};
}

}  // namespace

void RunFlags::add_resource(Command& command, std::string_view name) {
  command.add({parameter_named(parameters_of(options_), name)});
}

void RunFlags::add_for_tables(Command& command) {
  add_resource(command, "threads");
  command.add("Running", {{"--quiet", "", "Print only errors and warnings", set(quiet_)}});
}

void RunFlags::add_to(Command& command) {
  add_resource(command, "memory");
  add_resource(command, "device");
  command.add("Running",
              {{"--profile", "", "Print the time and the bytes of each stage, kernel and copy",
                set(profile_)}});
  add_for_tables(command);
}

void RunFlags::add_to(Command& command, bool& dry_run) {
  add_to(command);
  command.add("Running",
              {{"--dry-run", "", "Print the plan, and write nothing", set(dry_run)},
               {"--part", "I/N",
                "Do only part I of N, counted from 0. After all of them, run voxmill finish",
                [this](Text text) { options_.part = parse_part(text); }}});
  add_resource(command, "job_size");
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
    conclude("wrote " + format_bytes(report.bytes_written) + " to " + output + " in " +
             format_duration(elapsed.count()) + ".");
  } else {
    conclude("done; no chunk of " + output + " had to be stored.");
  }
}

}  // namespace voxmill::cli
