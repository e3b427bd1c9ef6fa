#include "engine/jobs.h"

#include "base/error.h"
#include "engine/computed/preparation.h"
#include "engine/planner.h"
#include "engine/stamp.h"

namespace voxmill {
namespace {

/// The least box of level 0 that is whole files in the first `count` levels.
Shape job_unit(const Pass& pass, std::size_t count) {
  const Shape& all = pass.levels[0].shape;
  Shape unit = ones;
  Shape scale = ones;
  for (const Level& level : std::span(pass.levels).first(count)) {
    for (int axis = 0; axis < rank; ++axis) {
      scale[axis] = std::min(scale[axis] * level.factors[axis], all[axis]);
      const Index file = level.sink ? level.sink->layout().file[axis] : 1;
      const bool spans = file == 0 || file >= ceil_div(all[axis], scale[axis]);
      unit[axis] = spans ? all[axis] : common_multiple(unit[axis], file * scale[axis], all[axis]);
    }
  }
  return unit;
}

/// A job that is smaller than a grain would decode that many times over.
Shape cover_grains(const Pass& pass, Shape job) {
  const Shape& all = pass.levels[0].shape;
  const Source::Layout& source = pass.volume.source().layout();
  for (int axis = 0; axis < rank; ++axis) {
    while (job[axis] < all[axis] &&
           pass.volume.input_range(axis, {0, job[axis]}).size() < source.grain[axis])
      job[axis] = std::min(2 * job[axis], all[axis]);
  }
  return job;
}

Index voxel_bytes(const Pass& pass) {
  return item_size(pass.volume.info().dtype);
}

/// The region of a pass, as a pass of its own. Levels that were rounded down short of it are left
/// out.
Pass region_of(const Pass& pass, Box box) {
  Pass part{pass.volume.then(make_slice(pass.volume.info(), box)), {}, pass.method, pass.task};
  for (const Level& level : pass.levels) {
    box = intersect(Grid{level.factors}.cells(box), Box::of(level.shape));
    if (box.empty()) break;
    part.levels.push_back(
        {box.shape(), level.factors, level.sink ? part_of(level.sink, box.begin) : nullptr});
  }
  return part;
}

constexpr std::array counters{&Report::corrected, &Report::not_finite, &Report::not_positive,
                              &Report::hot};

template <class Action>
void for_each_sink(const Pass& pass, const Action& action) {
  for (const Level& level : pass.levels) {
    if (level.sink) action(*level.sink);
  }
}

}  // namespace

Index job_bytes(const RunOptions& run) {
  constexpr int most_parts = 1000000;
  if (run.job_bytes < 0) fail(ErrorKind::invalid_argument, "the job size must be positive.");
  if (const auto& part = run.part; part && (part->count < 1 || part->count > most_parts ||
                                            part->index < 0 || part->index > part->count))
    fail(ErrorKind::invalid_argument, "there is no part {} of {}. Parts count from 0.", part->index,
         part->count);
  return run.job_bytes > 0 ? std::min(run.job_bytes, Index{1} << 50) : gibibyte;
}

void note_resuming(const Context& context, Index count, Index left, Index stale) {
  if (left < count && !context.options().part)
    context.note("resuming", "going on: {} of {} are done.", count - left, counted(count, "job"));
  if (stale > 0)
    context.note("stale_jobs", "{} done again, as the input has changed since.",
                 counted(stale, "job") + (stale == 1 ? " is" : " are"));
}

Jobs::Jobs(std::vector<Pass> passes, Context& context, std::string_view name, bool cuts)
    : context_(context), name_(name), baseline_(context.baseline()) {
  const Index size = job_bytes(context.options());
  const auto& part = context.options().part;
  Index total = 0;
  for (const Pass& pass : passes) total += pass.reads_output ? 0 : pass.volume.info().byte_count();
  if (!cuts || (!part && total <= size)) {
    whole_ = std::make_unique<Work>(std::move(passes), context, name);
    return;
  }
  // Each part should have a few jobs. But larger jobs make more levels, and so leave less for the
  // one process that completes the output. A run without parts keeps its jobs near their size.
  const Index share = part ? total / part->count : total;
  for (Pass& pass : passes) {
    naming(name, [&] { pass.volume.require_whole(); });
    cut(std::move(pass), part ? std::min(size, share / 4) : size,
        part ? std::max(std::min(8 * size, share / 2), share / 16) : 2 * size);
  }
  for (CutPass& cut_pass : cut_passes_) {
    if (Preparation::is_needed_by(cut_pass.pass.volume)) plan_preparation(cut_pass);
    const Report first = work_on(cut_pass, 0, false, {});
    const Info& info = cut_pass.pass.volume.info();
    const Index count = cut_pass.cells().size();
    if (cut_passes_.size() > 1)
      report_.plan += labelled_line(
          "pass", fmt::format("{} of {}, over {}{}", &cut_pass - cut_passes_.data() + 1,
                              cut_passes_.size(), format_bytes(info.byte_count()),
                              cut_pass.pass.reads_output ? " of the output" : ""));
    report_.plan +=
        labelled_line("jobs",
                      fmt::format("{} of {}, {}{}", count, info.format(cut_pass.job),
                                  format_bytes(product(cut_pass.job) * voxel_bytes(cut_pass.pass)),
                                  count > 1 ? "; the first:" : "")) +
        first.plan;
    report_.peak_bytes = std::max(report_.peak_bytes, first.peak_bytes);
    report_.input_chunks += count * first.input_chunks;
    report_.planned_decodes += count * first.planned_decodes;
  }
}

void Jobs::cut(Pass pass, Index wanted, Index most) {
  const auto job_of = [&](std::size_t count) { return cover_grains(pass, job_unit(pass, count)); };
  const std::size_t fewest = pass.levels[0].sink ? 1 : 2;
  most = std::max(most / voxel_bytes(pass), product(job_of(fewest)));
  std::size_t count = pass.levels.size();
  for (std::size_t k = count; k > fewest && product(job_of(count)) > most; --k) {
    if (k - 2 < pass.stored.size() && pass.stored[k - 2]) count = k - 1;
  }
  const Shape all = pass.levels[0].shape;
  // The job grows up to the wanted size, along x first so that its rows are long.
  Shape job = job_of(count);
  for (int axis = rank - 1; axis >= 0; --axis) {
    const Index room = std::max<Index>(wanted / voxel_bytes(pass) / product(job), 1);
    const Index units = ceil_div(all[axis], job[axis]);
    job[axis] = std::min(job[axis] * ceil_div(units, ceil_div(units, room)), all[axis]);
  }
  std::optional<Pass> rest;
  if (count < pass.levels.size()) {
    const auto from = static_cast<std::ptrdiff_t>(count) - 1;
    rest = Pass{pass.stored[from].value_or(pass.volume),
                {pass.levels.begin() + from, pass.levels.end()},
                pass.method,
                pass.task,
                true,
                {pass.stored.begin() + from, pass.stored.end()}};
    rest->levels[0] = {rest->levels[0].shape};
    pass.levels.resize(count);
  }
  const Index limit = most * voxel_bytes(pass);
  cut_passes_.push_back({std::move(pass), job});
  if (rest) cut(std::move(*rest), wanted, limit);
}

void Jobs::plan_preparation(CutPass& cut_pass) {
  Chain& volume = cut_pass.pass.volume;
  context_.hold(volume.held());
  const Plan first =
      naming(name_, [&] { return make_plan(region_of(cut_pass.pass, cut_pass.box(0)), context_); });
  cut_pass.preparation = std::make_shared<Preparation>(volume, first.lent_bytes, context_, name_);
  const Report planned = cut_pass.preparation->work().counts();
  report_.plan += cut_pass.preparation->describe();
  report_.peak_bytes = std::max(report_.peak_bytes, planned.peak_bytes);
  report_.input_chunks += planned.input_chunks;
  report_.planned_decodes += planned.planned_decodes;
}

Json Jobs::describe() const {
  Json list = Json::Array{};
  for (const CutPass& cut_pass : cut_passes_)
    list.push_back(
        Json::Object{{"job", Json::list(cut_pass.job)}, {"levels", cut_pass.pass.levels.size()}});
  return list;
}

std::string Jobs::stamp(const CutPass& cut_pass, Index job,
                        const std::function<void()>& reading) const {
  const Chain& volume = cut_pass.pass.volume;
  return stamp_box(volume.source(), volume.input_box(cut_pass.box(job)), context_.threads(),
                   reading);
}

Report Jobs::work_on(const CutPass& cut_pass, Index job, bool runs,
                     const std::function<void(Index)>& progress) {
  const Pass pass = region_of(cut_pass.pass, cut_pass.box(job));
  if (pass.levels.size() == 1 && !pass.levels[0].sink) return {};
  RunOptions options = context_.options();
  options.progress = [&](const Progress& now) { progress(now.done); };
  options.note = [&](const Remark& remark) {
    // The dry run of a job has given its notes already.
    if ((!runs || remark.is_warning) && noted_.insert(remark.text).second) context_.tell(remark);
  };
  if (runs && std::exchange(profiled_, true)) options.profile = nullptr;
  Context own(std::move(options));
  own.reserve(baseline_ - own.baseline());
  Work work({pass}, own, name_);
  if (runs) work.run();
  return work.report();
}

void Jobs::run(Journal* journal, const Path& written) {
  if (whole_) {
    whole_->run();
    return;
  }
  const bool has_leftovers = journal->is_worth_keeping();
  for (std::size_t i = 0; i < cut_passes_.size(); ++i) {
    const CutPass& cut_pass = cut_passes_[i];
    const Pass& pass = cut_pass.pass;
    const std::string stem = fmt::format("pass{}", i);
    const Index count = cut_pass.cells().size();
    const Index stale =
        journal->review(stem, count, !pass.reads_output, [&](Index job, const Json& marker) {
          context_.progress("checking", job, count);
          return marker["read"].string_or("") == stamp(cut_pass, job);
        });
    const Index left = journal->left(stem, count, !pass.reads_output);
    note_resuming(context_, count, left, stale);
    for (const Level& level : pass.levels) {
      if (level.has_leftovers) *level.has_leftovers = has_leftovers;
    }
    // A part leaves the arrays' metadata to the process that completes them.
    if (!journal->is_part()) for_each_sink(pass, [](Sink& sink) { sink.begin(); });
    if (cut_pass.preparation && left > 0) {
      cut_pass.preparation->run(true);
      report_.decodes += cut_pass.preparation->work().report().decodes;
    }
    const Index each = pass.volume.info().byte_count() / count;
    Index done = 0;
    journal->run(stem, count, !pass.reads_output, [&](Index job) {
      const auto bytes = static_cast<double>(cut_pass.box(job).size() * voxel_bytes(pass));
      const auto progress = [&](Index now) {
        const auto own =
            static_cast<Index>(static_cast<double>(now) / bytes * static_cast<double>(each));
        context_.progress(pass.task, done * each + std::min(own, each), left * each);
      };
      Report report;
      Json marker;
      marker.member("read") =
          stamp(cut_pass, job, [&] { report = work_on(cut_pass, job, true, progress); });
      ++done;
      if (!written.empty() && is_present(written)) sync(written);
      report_.decodes += report.decodes;
      report_.bytes_written += report.bytes_written;
      for (const auto counter : counters) marker.member("findings").push_back(report.*counter);
      for_each_sink(pass, [&](Sink& sink) { marker.member("learnt").push_back(sink.hand_over()); });
      return marker;
    });
    if (cut_pass.preparation) cut_pass.preparation->end();
    if (journal->is_part()) continue;
    for (Index job = 0; job < count; ++job) {
      const Json marker = journal->marker(stem, job);
      const std::vector<Index> findings = marker["findings"].integers("findings");
      for (std::size_t k = 0; k < counters.size(); ++k) report_.*counters.at(k) += findings.at(k);
      std::size_t k = 0;
      for_each_sink(pass, [&](Sink& sink) { sink.recall(marker["learnt"].items().at(k++)); });
    }
    for_each_sink(pass, [](Sink& sink) { sink.finish(); });
  }
  if (journal->is_part()) journal->end_part();
}

void Jobs::sync(const Path& path) {
  if (whole_) {
    whole_->sync(path);
  } else {
    sync_tree(path);
  }
}

Report Jobs::report(std::string_view preface) const {
  if (whole_) return whole_->report(std::string(preface) + labelled_line("jobs", "1"));
  context_.release_notes();
  Report report = report_;
  report.plan.insert(0, preface);
  return report;
}

}  // namespace voxmill
