#include "engine/batch.h"

#include <atomic>
#include <mutex>
#include <numeric>
#include <set>

#include "base/error.h"
#include "engine/parallel.h"
#include "engine/work.h"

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
  std::string profile;
  Report sum;
  const auto run = [&](Index i, RunOptions options, Buffer* spare) {
    options.note = [&](const std::string& text) {
      const std::scoped_lock lock(mutex);
      if (notes.size() < most_notes || text < *notes.rbegin()) notes.insert(text);
      if (notes.size() > most_notes) notes.erase(*notes.rbegin());
    };
    options.profile = nullptr;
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
  if (!profile.empty()) context.options().profile("of the first image:\n" + profile);
  for (const Index peak : peaks) sum.peak_bytes = std::max(sum.peak_bytes, peak);
  sum.plan =
      labelled_line("images", fmt::format("{}, {} in all; {} of them side by side", sizes.size(),
                                          format_bytes(total), std::ssize(sizes) - alone)) +
      "the first:\n" + sum.plan;
  return sum;
}

}  // namespace voxmill
