#include "engine/batch.h"

#include <atomic>
#include <mutex>
#include <numeric>
#include <set>

#include "base/error.h"
#include "engine/jobs.h"
#include "engine/parallel.h"

namespace voxmill {
namespace {

/// Above this, a volume has enough tiles for many threads, and Ctrl-C would wait too long for it.
constexpr Index most_small_bytes = 64 * mebibyte;
constexpr Index least_share = 12 * mebibyte;
constexpr std::size_t most_notes = 20;

}  // namespace

Report run_batch(const std::vector<Index>& sizes, std::string_view task, Context& context,
                 const std::function<Report(Index, Context&)>& work) {
  const Index total = std::reduce(sizes.begin(), sizes.end());
  std::atomic<Index> done = 0;
  std::mutex mutex;
  std::set<std::string> notes;
  std::set<std::string> warnings;
  const auto keeping = [&mutex](std::set<std::string>& kept) {
    return [&mutex, &kept](const std::string& text) {
      const std::scoped_lock lock(mutex);
      if (kept.size() < most_notes || text < *kept.rbegin()) kept.insert(text);
      if (kept.size() > most_notes) kept.erase(*kept.rbegin());
    };
  };
  std::string profile;
  Report sum;
  const auto run = [&](Index i, RunOptions options, Buffer* spare) {
    options.note = keeping(notes);
    options.warning = keeping(warnings);
    options.profile = nullptr;
    options.part.reset();
    if (i == 0 && context.options().profile)
      options.profile = [&](const std::string& text) { profile += text; };
    Context own(std::move(options), spare);
    const Report report = work(i, own);
    own.release_notes();
    done += sizes[i];
    const std::scoped_lock lock(mutex);
    if (i == 0) sum.plan = report.plan;
    sum.input_chunks += report.input_chunks;
    sum.planned_decodes += report.planned_decodes;
    sum.decodes += report.decodes;
    sum.bytes_written += report.bytes_written;
    return report.peak_bytes;
  };

  const Index budget = context.memory() - context.baseline();
  const Index small = std::ranges::count_if(sizes, [](Index n) { return n <= most_small_bytes; });
  const Index lanes = std::min({Index{context.threads()}, small, budget / least_share});
  std::vector<Index> peaks(sizes.size(), -1);
  if (lanes > 1) {
    std::vector<Buffer> spares(lanes);
    const RunOptions share{
        .threads = 1, .memory = budget / lanes, .device = context.options().device};
    const auto run_small = [&](Index i, int lane) {
      try {
        if (sizes[i] <= most_small_bytes)
          peaks[i] = context.baseline() + lanes * run(i, share, &spares[lane]);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::memory) throw;
      }
    };
    for_each_in_parallel(std::ssize(sizes), static_cast<int>(lanes), run_small,
                         [&](Index /*count*/) { context.progress(task, done, total); });
  }
  const Index alone = std::ranges::count(peaks, -1);
  for (Index i = 0; i < std::ssize(sizes); ++i) {
    if (peaks[i] >= 0) continue;
    RunOptions all = context.options();
    Index own = 0;  // an image has several passes, and the bar must not run backwards
    all.progress = [&](const Progress& now) {
      own = std::max(own, std::min(now.done, sizes[i] - 1));
      context.progress(task, done + own, total);
    };
    peaks[i] = run(i, all, nullptr);
  }
  context.progress(task, total, total);
  for (const std::string& note : notes) context.note(note);
  for (const std::string& warning : warnings) context.warn(warning);
  if (!profile.empty()) context.options().profile("of the first image:\n" + profile);
  for (const Index peak : peaks) sum.peak_bytes = std::max(sum.peak_bytes, peak);
  sum.plan =
      labelled_line("images", fmt::format("{}, {} in all; {} of them side by side", sizes.size(),
                                          format_bytes(total), std::ssize(sizes) - alone)) +
      "the first:\n" + sum.plan;
  return sum;
}

bool needs_jobs(const std::vector<Index>& sizes, const RunOptions& run) {
  return std::reduce(sizes.begin(), sizes.end()) > job_bytes(run) || run.part;
}

Report run_batch_as_jobs(const std::vector<Index>& sizes, Journal& journal, const Path& written,
                         Faults& faults, Context& context,
                         const std::function<Report(Index, Context&)>& work) {
  const RunOptions& run = context.options();
  const Index share =
      std::reduce(sizes.begin(), sizes.end()) / (run.part ? 4 * run.part->count : 1);
  std::vector<Range> jobs;
  for (Index i = 0, room = 0; i < std::ssize(sizes); room -= sizes[i++]) {
    if (room <= 0) {
      jobs.push_back({i, i});
      room = std::min(job_bytes(run), share);
    }
    ++jobs.back().end;
  }
  if (const Index done = std::ssize(jobs) - journal.left("images", std::ssize(jobs), true);
      done > 0 && !run.part)
    context.note(
        fmt::format("going on: {} of {} are done.", done, counted(std::ssize(jobs), "job")));
  Report sum;
  journal.run("images", std::ssize(jobs), true, [&](Index job) {
    const Range own = jobs[job];
    const Report report =
        run_batch({sizes.begin() + own.begin, sizes.begin() + own.end},
                  fmt::format("writing from image {} of {}", own.begin + 1, sizes.size()), context,
                  [&](Index i, Context& lane) { return work(own.begin + i, lane); });
    if (!written.empty() && is_present(written)) sync_tree(written);
    if (sum.plan.empty()) sum.plan = report.plan;
    sum.peak_bytes = std::max(sum.peak_bytes, report.peak_bytes);
    for (const auto count : {&Report::input_chunks, &Report::planned_decodes, &Report::decodes,
                             &Report::bytes_written})
      sum.*count += report.*count;
    Json marker = Json::Array{};
    for (Index i = own.begin; i < own.end; ++i)
      marker.push_back(valid_utf8(faults[i].value_or("")));
    return marker;
  });
  if (journal.is_part()) journal.end_part();
  for (Index job = 0; job < std::ssize(jobs) && !journal.is_part(); ++job) {
    const Json marker = journal.marker("images", job);
    for (Index i = 0; i < jobs[job].size(); ++i) {
      if (std::string fault = marker.items().at(i).string_or(""); !fault.empty())
        faults[jobs[job].begin + i] = std::move(fault);
    }
  }
  return sum;
}

}  // namespace voxmill
