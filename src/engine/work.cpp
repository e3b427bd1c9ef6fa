#include "engine/work.h"

#include "base/error.h"
#include "engine/computed/preparation.h"
#include "engine/planner.h"

namespace voxmill {
namespace {

double seconds(std::chrono::steady_clock::duration time) {
  return std::chrono::duration<double>(time).count();
}

double times_decoded(const Plan& plan) {
  return static_cast<double>(plan.decodes) / static_cast<double>(plan.input_chunks);
}

std::string describe_decodes(const Plan& plan) {
  if (plan.lent_bytes > 0) return "the voxels are computed by passes of their own";
  if (plan.input_chunks == 0) return "the input is not compressed, and each byte is read once";
  if (plan.decodes == plan.input_chunks) {
    return fmt::format("{}, each decoded once", counted(plan.input_chunks, "input chunk"));
  }
  return fmt::format("{}, each decoded {:.2f} times on average ({} decodes)",
                     counted(plan.input_chunks, "input chunk"), times_decoded(plan), plan.decodes);
}

}  // namespace

std::string labelled_line(std::string_view label, std::string_view text) {
  return fmt::format("{:<12} {}\n", label, text);
}

Work::Work(std::vector<Pass> passes, Context& context, std::string_view name)
    : passes_(std::move(passes)), context_(context) {
  for (Pass& pass : passes_) {
    naming(name, [&] { pass.volume.require_whole(); });
    context.hold(pass.volume.held());
    const auto plan_pass = [&] { return naming(name, [&] { return make_plan(pass, context); }); };
    Plan& plan = plans_.emplace_back(plan_pass());
    auto& preparation = preparations_.emplace_back();
    if (Preparation::is_needed_by(pass.volume)) {
      preparation = std::make_shared<Preparation>(pass.volume, plan.lent_bytes, context, name);
      plan = plan_pass();
    }
    const Shape& tiles = plan.stages[0].tile_count;
    if (const Index times = tiles[axis_y] * tiles[axis_x];
        times > 1 && pass.volume.source().layout().makes_whole_planes) {
      context.note("repeated_slices",
                   "with {} of memory, each slice is computed {} times. More memory would be "
                   "faster, and so would chunks of fewer slices.",
                   format_bytes(context.memory()), times);
    }
    if (plan.input_chunks > 0 && times_decoded(plan) >= 1.1) {
      context.note(
          "repeated_decodes",
          "with {} of memory, each input chunk is decoded {:.1f} times. More would be faster.",
          format_bytes(context.memory()), times_decoded(plan));
    }
  }
}

void Work::run(const std::function<void(std::size_t)>& after) {
  ran_ = true;
  for (std::size_t i = 0; i < passes_.size(); ++i) {
    Preparation* const preparation = preparations_[i].get();
    if (preparation != nullptr) {
      preparation->run(false);
      tally_.add(preparation->work().tally_);
    }
    tally_.add(voxmill::run(passes_[i], plans_[i], context_).tally);
    if (preparation != nullptr) preparation->end();
    if (after) after(i);
  }
}

void Work::sync(const Path& path) {
  const Timer timer(tally_, Activity::sync, tally_[Activity::write].bytes);
  sync_tree(path);
}

Report Work::report(std::string_view preface) const {
  context_.release_notes();
  Report report = counts();
  report.plan = std::string(preface) + describe_plan();
  if (ran_ && context_.options().profile)
    context_.options().profile(report.plan + "\n" + describe_profile());
  return report;
}

Report Work::counts() const {
  Report report;
  for (const auto& preparation : preparations_) {
    if (!preparation) continue;
    const Report own = preparation->work().counts();
    report.peak_bytes = std::max(report.peak_bytes, own.peak_bytes);
    report.input_chunks += own.input_chunks;
    report.planned_decodes += own.planned_decodes;
  }
  for (const Plan& plan : plans_) {
    report.peak_bytes = std::max(report.peak_bytes, plan.peak_bytes + context_.baseline());
    report.input_chunks += plan.input_chunks;
    report.planned_decodes += plan.decodes;
  }
  report.decodes = tally_.decodes;
  report.bytes_written = tally_.entries[static_cast<std::size_t>(Activity::write)].bytes;
  report.corrected = tally_.count_of("corrected");
  report.not_finite = tally_.count_of("not_finite");
  report.not_positive = tally_.count_of("not_positive");
  report.hot = tally_.count_of("hot");
  return report;
}

std::string Work::describe_plan() const {
  std::string text;
  for (std::size_t i = 0; i < plans_.size(); ++i) {
    const Plan& plan = plans_[i];
    const Stage& first = plan.stages[0];
    if (plans_.size() > 1)
      text += labelled_line("pass", fmt::format("{} of {}", i + 1, plans_.size()));
    if (preparations_[i]) text += preparations_[i]->describe();
    text += labelled_line(
        "tiles", fmt::format("{} of {}, {} at a time", product(first.tile_count),
                             passes_[i].volume.info().format(first.tiles.cell), first.slots));
    text += labelled_line("threads", plan.cores > 0
                                         ? fmt::format("{}, and {} that wait for the network",
                                                       plan.cores, plan.threads - plan.cores)
                                         : fmt::to_string(plan.threads));
    if (const Accelerator* const accelerator = plan.device->accelerator()) {
      text += labelled_line("device", fmt::format("{}, with at most {}", accelerator->facts().name,
                                                  format_bytes(plan.device_bytes)));
    }
    text += labelled_line("memory", fmt::format("at most {} of the {} allowed",
                                                format_bytes(plan.peak_bytes + context_.baseline()),
                                                format_bytes(context_.memory())));
    text += labelled_line("decodes", describe_decodes(plan));
  }
  return text;
}

std::string Work::describe_profile() const {
  constexpr std::string_view row = "{:<8} {:>10} {:>12} {:>16}\n";
  std::string text = fmt::format(row, "stage", "thread s", "bytes", "per thread");
  for (std::size_t i = 0; i < activity_names.size(); ++i) {
    const auto& [time, bytes] = tally_.entries[i];
    if (bytes == 0) continue;
    const double rate = static_cast<double>(bytes) / std::max(seconds(time), 1e-6);
    text += fmt::format(row, activity_names[i], fmt::format("{:.3f}", seconds(time)),
                        format_bytes(bytes), format_bytes(static_cast<Index>(rate)) + "/s");
  }
  return text +
         fmt::format("{:<8} {:>10.3f}\n{:<8} {:>10}\n", "elapsed",
                     seconds(std::chrono::steady_clock::now() - start_), "decodes",
                     tally_.decodes) +
         context_.timings()->describe();
}

}  // namespace voxmill
