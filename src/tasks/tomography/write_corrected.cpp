#include "tasks/tomography/write_corrected.h"

#include <algorithm>

#include "base/remark.h"

namespace voxmill::tomography {
namespace {

/// The scan crops by itself, so that it reads no more of the flats than it needs.
void move_crop_into_scan(std::vector<Call>& steps, ScanRequest& request) {
  if (steps.empty() || steps[0].name != "crop") return;
  set_arguments(parameters_of(request), Json::Object{{"crop", steps[0].arguments["ranges"]}});
  steps.erase(steps.begin());
}

/// Takes two factors of binning for y and x. A single one holds for z too, as for any volume, and
/// the warning of that is returned.
std::optional<Remark> resolve_bin_factors(std::vector<Call>& steps) {
  const auto bin = std::ranges::find(steps, "bin", &Call::name);
  if (bin == steps.end()) return std::nullopt;
  const std::vector<Index> factors = bin->arguments["factors"].integers("the factors");
  if (factors.size() == 2)
    bin->arguments.member("factors") = Json::Array{Index{1}, factors[0], factors[1]};
  if (factors.size() != 1 || factors[0] <= 1) return std::nullopt;
  return make_warning("projections_binned",
                      "`bin={0}` also averages every {0} projections, and their angles. To bin the "
                      "detector alone, pass `bin=1,{0},{0}`; if that is meant, `bin={0},{0},{0}`.",
                      factors[0]);
}

}  // namespace

WrittenScan write_corrected(ScanRequest request, Conversion conversion, const RunOptions& run) {
  const auto tell = [&](const std::optional<Remark>& remark) {
    if (remark && run.note) run.note(*remark);
  };
  move_crop_into_scan(conversion.steps, request);
  const std::optional<Remark> binning = resolve_bin_factors(conversion.steps);
  const Scan scan = open_scan(conversion.input, request.scan, request.correction);

  const bool is_dry_run = std::exchange(conversion.layout.dry_run, true);
  RunOptions planning = run;
  if (!is_dry_run) planning.note = nullptr;
  WrittenScan written{write_after_steps(scan.outline(), conversion, planning), scan.describe()};
  std::ranges::for_each(scan.notes(), tell);
  tell(binning);
  if (is_dry_run) {
    written.report.plan.insert(0, written.parts);
    return written;
  }
  conversion.layout.dry_run = false;
  written.report = write_after_steps(scan.corrected(run), conversion, run);
  tell(count_bad_pixels(written.report));
  return written;
}

std::optional<Remark> count_bad_pixels(const Report& report) {
  std::vector<std::string> counts;
  for (const auto& [count, fault] :
       {std::pair(report.not_finite, "not finite"), std::pair(report.hot, "hot"),
        std::pair(report.not_positive, "not positive")}) {
    if (count > 0) counts.push_back(fmt::format("{} were {}", count, fault));
  }
  if (counts.empty()) return std::nullopt;
  return make_note("bad_pixels", "of {} pixels, {}.", report.corrected, fmt::join(counts, "; "));
}

}  // namespace voxmill::tomography
