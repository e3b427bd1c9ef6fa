// The policy of a search, which the command and Python share.

#include "tasks/match/request.h"

#include "tasks/match/state.h"
#include "text/unicode.h"
#include "voxmill/voxmill.h"

namespace voxmill::matching {
namespace {

constexpr std::string_view name_mark = "{name}";

void pass_on(Remark remark, const RunOptions& run) {
  remark.is_warning = true;
  if (run.note) run.note(remark);
}

Volume open_with_warnings(const Path& path, const RunOptions& run) {
  Volume volume = open(path);
  for (const Remark& remark : volume.notes()) pass_on(remark, run);
  return volume;
}

Volume template_for(const Volume& tomogram, const MatchRequest& request, const RunOptions& run) {
  if (request.particle) return *request.particle;
  Volume particle = open_template(request.template_file, tomogram);
  for (const Remark& remark : particle.notes()) {
    if (!request.options.invert || remark.code != "bright_model") pass_on(remark, run);
  }
  return particle;
}

Path with_name(std::string path, const std::string& name) {
  for (std::size_t at = 0; (at = path.find(name_mark, at)) != std::string::npos; at += name.size())
    path.replace(at, name_mark.size(), name);
  return path;
}

/// Matches a file's stem against a pattern such as "{name}_Vol". A plain name stands for itself.
std::string name_by_pattern(const std::string& pattern, const std::string& stem) {
  const std::size_t at = pattern.find(name_mark);
  if (at == std::string::npos) return pattern;
  const std::string after = pattern.substr(at + name_mark.size());
  if (stem.size() <= at + after.size() || !stem.starts_with(pattern.substr(0, at)) ||
      !stem.ends_with(after))
    fail(ErrorKind::mismatch, "{} is not of the form {}, which `name=` gives.", stem, pattern);
  return stem.substr(at, stem.size() - at - after.size());
}

/// The request's options for one tomogram, with the files that it names opened.
MatchOptions options_for(const Volume& tomogram, const MatchRequest& request,
                         const RunOptions& run) {
  const std::string stem = tomogram_stem(tomogram);
  MatchOptions options = request.options;
  options.name = name_by_pattern(options.name, stem);
  // The files of a tomogram are named after its own file, or else after its tilt series.
  const auto own_file = [&](const Path& pattern) {
    if (!options.name.empty()) return with_name(pattern, options.name);
    const Path by_stem = with_name(pattern, stem);
    return is_present(by_stem) ? by_stem : with_name(pattern, tomogram_name(tomogram));
  };
  if (!request.mask_file.empty())
    options.mask = open_with_warnings(own_file(request.mask_file), run);
  if (!request.target_mask_file.empty())
    options.target_mask = open_with_warnings(own_file(request.target_mask_file), run);
  if (!request.rotations_file.empty()) options.rotations = read_rotations(request.rotations_file);

  FilterOptions& filters = options.filters;
  if (const Path* const text = std::get_if<Path>(&filters.defocus)) {
    if (const auto number = to_real(text->native())) filters.defocus = std::vector{*number};
  }
  for (PerTilt* const list : {&filters.tilts, &filters.dose, &filters.defocus}) {
    if (Path* const path = std::get_if<Path>(list)) *path = own_file(*path);
  }
  const auto* const tilts = std::get_if<std::vector<double>>(&filters.tilts);
  if (tilts != nullptr && tilts->size() == 2 && tilts->front() < 0 && tilts->back() > 0) {
    pass_on(make_warning("two_tilts",
                         "{} and {} degrees are a series of only two tilts. For the wedge between "
                         "them, pass `tilt_range=` instead.",
                         tilts->front(), tilts->back()),
            run);
  }
  return options;
}

/// Notices the paths TOMOGRAM TEMPLATE MASK, which would search the template for its own mask.
void check_order_of_inputs(const std::vector<Volume>& tomograms, const Volume& particle,
                           const RunOptions& run) {
  if (tomograms.back().shape() != particle.shape() || tomograms[0].shape() == particle.shape())
    return;
  const std::string& last = Volume::State::of(tomograms.back()).name();
  const Statistics seen = particle.statistics({.quantiles = {0.99}}, {run.threads});
  if (seen.min >= 0 && seen.max == 1 && seen.quantiles.at(0.99) == 1) {
    naming(Volume::State::of(particle).name(), [&] {
      fail({ErrorKind::invalid_argument, "mask_as_template"},
           "the template seems to be a mask, and {}, which has its size, stands among the "
           "tomograms. A mask is given by `mask=`.",
           last);
    });
  }
  pass_on(make_warning("template_among_tomograms",
                       "{} is the size of the template, and stands among the tomograms. A mask is "
                       "given by `mask=`.",
                       last),
          run);
}

}  // namespace
}  // namespace voxmill::matching

namespace voxmill {

using namespace matching;

Match run_search(const Volume& tomogram, const MatchRequest& request, const RunOptions& run) {
  const Volume particle = template_for(tomogram, request, run);
  return match(tomogram, particle, options_for(tomogram, request, run), run);
}

std::vector<Match> run_searches(const std::vector<Volume>& tomograms, const MatchRequest& request,
                                const RunOptions& run) {
  if (tomograms.empty()) fail(ErrorKind::invalid_argument, "there is no tomogram to search.");
  const Volume particle = template_for(tomograms[0], request, run);
  if (!request.options.mask && request.mask_file.empty())
    check_order_of_inputs(tomograms, particle, run);
  // Options are made anew when they are needed, since each holds open files and all rotations.
  // Only this first round gives warnings.
  for (const Volume& tomogram : tomograms) options_for(tomogram, request, run);
  const auto options_by_stem = [&](const std::string& stem) {
    return options_for(*std::ranges::find(tomograms, stem, tomogram_stem), request, {});
  };
  return match_all(tomograms, particle, request.options.output, options_by_stem, run);
}

Report combined_report(const std::vector<Match>& searches) {
  Report all;
  for (const Match& search : searches) {
    all.plan += fmt::format("{}:\n{}", plain_line(search.name()), search.report().plan);
    for (const Volume& map : Match::State::of(search).maps)
      all.bytes_written += chain_of(map).info().byte_count();
  }
  return all;
}

std::vector<Pick> run_refinement(const Volume& tomogram, const MatchRequest& request,
                                 const std::vector<Pick>& picks, const RunOptions& run) {
  const Volume particle = template_for(tomogram, request, run);
  return refine(tomogram, particle, picks, options_for(tomogram, request, run), run);
}

}  // namespace voxmill
