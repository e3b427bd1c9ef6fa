#include "tasks/tomography/run_checks.h"

#include <map>
#include <numeric>

#include "base/remark.h"
#include "tasks/tomography/profiles.h"

namespace voxmill::tomography {
namespace {

std::vector<Index> numbers_in(const Run& run, std::vector<Index> places) {
  if (places.empty()) {
    places.resize(run.frames.info().shape[axis_z]);
    std::iota(places.begin(), places.end(), 0);
  }
  for (Index& place : places) place = run.numbers.empty() ? place : run.numbers[place];
  return places;
}

/// Returns `a` over `b`, or 1 unless both are known.
double known_ratio(const std::optional<double>& a, const std::optional<double>& b) {
  const double ratio = a && b ? *a / *b : 1;
  return ratio > 0 && std::isfinite(ratio) ? ratio : 1;
}

/// Returns two factors that make frames at `from` comparable with those at `to`: one by the
/// exposure time alone, and one with the ring current too. A monitor may be wrong, so a fault must
/// show under both.
std::array<double, 2> light_scales(const Moment& from, const Moment& to) {
  const double by_time = known_ratio(to.exposure, from.exposure) * from.factor / to.factor;
  return {by_time, by_time * known_ratio(to.current, from.current)};
}

/// The frames that are further from the middle of their run than `tolerance`, than the others
/// scatter, and than noise explains. Light is the fault of a dark, and its lack that of a flat, so
/// of two equal halves the darker darks and the brighter flats count as the middle.
struct OutlyingFrames {
  OutlyingFrames(const Samples& run, const Profile& middle, bool are_flats, double tolerance) {
    if (run.count() < 2) return;
    Profile offsets;
    Profile errors;
    for (Index k = 0; k < run.count(); ++k) {
      const Profile change = difference(profile_of(run.frame(k)), middle);
      offsets.push_back(mean_of(change) * (are_flats ? -1 : 1));
      errors.push_back(deviation_of(change) / std::sqrt(static_cast<double>(change.size())));
    }
    const double centre = quantile_of(offsets, 0.4999);
    Profile distances = offsets;
    for (double& distance : distances) distance = std::abs(distance - centre);
    const double limit = std::max(tolerance, 8 * quantile_of(distances, 0.4999));
    for (Index k = 0; k < run.count(); ++k) {
      if (!(distances[k] > std::max(limit, 5 * errors[k]))) continue;
      all.push_back(k);
      if (offsets[k] < centre) better.push_back(k);
    }
  }

  std::vector<Index> all;
  std::vector<Index> better;  ///< The outliers that are darker darks or brighter flats.
};

class RunChecker {
 public:
  RunChecker(const SampledScan& scan, bool linear) : scan_(scan), linear_(linear) {
    faults_.outlying_flats.resize(scan.flats.size());
    faults_.outlying_darks.resize(scan.darks.size());
    for (const SampledRun& dark : scan.darks) dark_moments_.push_back(dark.run->moment);
  }

  RunFaults check() && {
    take_medians();
    find_outlying_frames();
    if (faults_.any()) take_medians();
    for (std::size_t k = 0; k < flats_.size(); ++k) {
      const double dark = std::abs(mean_of(dark_for(flat(k).moment)));
      if (!scan_.darks.empty() && !(mean_of(light_[k]) > 0.05 * dark)) faults_.unlit.push_back(k);
    }
    // The other checks measure against the beam, so they need one.
    if (!faults_.unlit.empty()) return std::move(faults_);
    for (std::size_t k = 0; k < flats_.size(); ++k) check_saturation(k);
    check_exposures();
    for (std::size_t k = 0; k < darks_.size(); ++k) check_dark(k);
    for (std::size_t k = 0; k < flats_.size(); ++k) compare_flats(k);
    for (const SampledRun& projection : scan_.projections) compare_projection(projection);
    check_moving_sample();
    return std::move(faults_);
  }

 private:
  const Run& flat(std::size_t k) const { return *scan_.flats[k].run; }

  /// Only the first refusal is kept.
  void refuse(const Run& run, std::string_view kind, std::string_view cause) {
    if (faults_.refusal) return;
    faults_.refusal = refusal_of(run, kind, cause);
  }

  Profile dark_for(const Moment& moment) const {
    if (darks_.empty()) return Profile(scan_.grid.size());
    const Blend blend = blend_darks(dark_moments_, moment, linear_);
    const Profile& first = darks_[blend.entry[0]];
    return add_scaled(first, difference(darks_[blend.entry[1]], first), blend.weight);
  }

  Profile light_of(const SampledRun& projection) const {
    return difference(profile_of(projection.samples.frame(0)), dark_for(projection.run->moment));
  }

  void take_medians() {
    darks_.clear();
    flats_.clear();
    light_.clear();
    for (std::size_t k = 0; k < scan_.darks.size(); ++k)
      darks_.push_back(median_profile(scan_.darks[k].samples, faults_.outlying_darks[k], false));
    double most = -std::numeric_limits<double>::infinity();
    for (std::size_t k = 0; k < scan_.flats.size(); ++k) {
      flats_.push_back(median_profile(scan_.flats[k].samples, faults_.outlying_flats[k], true));
      light_.push_back(difference(flats_[k], dark_for(flat(k).moment)));
      const double level = mean_of(light_[k]) * light_scales(flat(k).moment, flat(0).moment)[0];
      if (level > most) brightest_ = k;
      most = std::max(most, level);
    }
  }

  /// The mean light of the brightest flat, in the exposure time of `moment`.
  double beam_for(const Moment& moment) const {
    return mean_of(light_[brightest_]) * light_scales(flat(brightest_).moment, moment)[0];
  }

  void find_outlying_frames() {
    for (const bool are_flats : {false, true}) {
      const std::vector<SampledRun>& runs = are_flats ? scan_.flats : scan_.darks;
      const std::string_view kind = are_flats ? "flats" : "darks";
      for (std::size_t k = 0; k < runs.size(); ++k) {
        const Run& run = *runs[k].run;
        const Profile& middle = (are_flats ? flats_ : darks_)[k];
        const double beam = are_flats ? beam_for(run.moment) : mean_of(light_[brightest_]);
        OutlyingFrames outliers(
            runs[k].samples, middle, are_flats,
            std::max((are_flats ? 0.1 : 0.02) * beam, 0.05 * std::abs(mean_of(middle))));
        if (are_flats) outliers.all = with_shadowed_flats(k, outliers.all);
        if (outliers.all.empty()) continue;
        (are_flats ? faults_.outlying_flats : faults_.outlying_darks)[k] = outliers.all;
        faults_.warnings.push_back(make_warning(
            "outlying_frames",
            "{} are left out, as they are far from the rest of their run. To keep them, "
            "pass `trust_scan`.",
            name_run(run, kind, outliers.all)));
        if (4 * std::ssize(outliers.better) > runs[k].samples.count()) {
          refuse(run, kind,
                 fmt::format("disagree: most are far {} than {}", are_flats ? "darker" : "brighter",
                             name_frames(numbers_in(run, outliers.better))));
        }
      }
    }
  }

  /// Adds to `outliers` the frames that a small sample darkens in places, which hardly moves their
  /// mean. Noise and drift would brighten other places.
  std::vector<Index> with_shadowed_flats(std::size_t k, const std::vector<Index>& outliers) const {
    const Samples& run = scan_.flats[k].samples;
    const Profile dark = dark_for(flat(k).moment);
    const auto light = [&](Index i) { return difference(profile_of(run.frame(i)), dark); };
    Profile best;
    double most = 0;
    for (Index i = 0; i < run.count(); ++i) {
      Profile own = light(i);
      if (const double mean = mean_of(own);
          mean > most && !std::ranges::binary_search(outliers, i)) {
        most = mean;
        best = std::move(own);
      }
    }
    if (best.empty()) return outliers;
    std::vector<Index> all;
    for (Index i = 0; i < run.count(); ++i) {
      const Profile ratios = lit_ratios(light(i), best, scan_.grid);
      const double usual = quantile_of(ratios, 0.5);
      const bool is_shadowed = ratios.size() >= 16 && quantile_of(ratios, 0) < 0.7 * usual &&
                               quantile_of(ratios, 1) < 1.05 * usual;
      if (is_shadowed || std::ranges::binary_search(outliers, i)) all.push_back(i);
    }
    return all;
  }

  /// Flats are saturated if many pixels share the highest value, and that value is the end of a
  /// detector's range or cuts a noisy pattern off.
  void check_saturation(std::size_t k) {
    std::map<double, Index> counts;
    Index lit = 0;
    for (std::size_t i = 0; i < flats_[k].size(); ++i) {
      if (!(light_[k][i] > 0)) continue;
      ++counts[flats_[k][i]];
      ++lit;
    }
    if (lit < 16) return;
    const auto [top, count] = *counts.rbegin();
    if (counts.size() > 1 && count <= 4 * std::next(counts.rbegin())->second) return;
    const double range = std::exp2(std::ceil(std::log2(top + 1)));
    const bool ends_range = range >= 256 && top >= 0.995 * range;
    const bool cuts_noise = std::ssize(counts) >= std::max<Index>(100, (lit - count) / 4);
    // Without darks, the gaps between a detector's modules cannot be told from saturation.
    const double least = ends_range && !darks_.empty() ? 0.02 : 0.1;
    const double share = static_cast<double>(count) / static_cast<double>(lit);
    if (share < least || !(ends_range || cuts_noise)) return;
    refuse(flat(k), "flats",
           fmt::format("are saturated: {:.0f}% of their pixels are {}", 100 * share, top));
  }

  void check_dark(std::size_t k) {
    const Run& run = *scan_.darks[k].run;
    const double beam = mean_of(light_[brightest_]);
    for (std::size_t other = 0; other < darks_.size(); ++other) {
      const Moment& moment = dark_moments_[other];
      if (moment.other_scan != run.moment.other_scan ||
          exposures_differ(moment.exposure, run.moment.exposure))
        continue;
      const double excess = mean_of(difference(darks_[k], darks_[other]));
      if (excess > 0.05 * beam && excess > 0.5 * std::abs(mean_of(darks_[other]))) {
        refuse(run, "darks",
               fmt::format("seem lit, as they are brighter by {:.5g} than {}", excess,
                           name_run(*scan_.darks[other].run, "darks")));
      }
    }
    // A true dark does not depend on the beam. One with light in it correlates with what is left of
    // the flat, and one with the sample's shadow in it correlates negatively.
    Profile dark;
    Profile light;
    const Profile left = difference(flats_[brightest_], darks_[k]);
    for (std::size_t i = 0; i < left.size(); ++i) {
      if (!(left[i] > 0.1 * beam)) continue;
      dark.push_back(darks_[k][i]);
      light.push_back(left[i]);
    }
    if (dark.size() < 64) return;
    const double a = deviation_of(dark);
    const double b = deviation_of(light);
    const double both = deviation_of(add_scaled(dark, light, 1));
    if (!(a > 0 && b > 0)) return;
    const double correlation = (both * both - a * a - b * b) / (2 * a * b);
    if ((correlation > 0.9 && a > 0.2 * b) || (correlation < -0.9 && a > 0.1 * beam))
      refuse(run, "darks", "seem lit, as they show the pattern of the beam or of the sample");
  }

  /// The mean transmission of the projection next to a run of flats, if that one was sampled.
  double transmission_beside(std::size_t k, Index reach) const {
    const Moment& moment = flat(k).moment;
    const Index end = moment.position + scan_.flats[k].samples.count();
    for (const SampledRun& projection : scan_.projections) {
      const Moment& own = projection.run->moment;
      if (own.position < moment.position - reach || own.position > end + reach) continue;
      return mean_of(light_of(projection)) * light_scales(own, moment)[1] / mean_of(light_[k]);
    }
    return std::numeric_limits<double>::quiet_NaN();
  }

  void compare_flats(std::size_t k) {
    if (k == brightest_) return;
    const Run& best = flat(brightest_);
    const std::array scales = light_scales(flat(k).moment, best.moment);
    const double scale = std::max(scales[0], scales[1]);
    const Profile ratios = lit_ratios(light_[k], light_[brightest_], scan_.grid);
    const double low = quantile_of(ratios, 0.05) * scale;
    const double high = quantile_of(ratios, 0.95) * scale;
    const double mean = mean_of(light_[k]) / mean_of(light_[brightest_]) * scale;
    // A beam that decays dims all parts alike, and one that drifts brightens some.
    const bool has_shadow = low < 0.7 * high && high < 1.1;
    // A sample that fills the view dims a flat as it does the projections.
    const Index reach = std::abs(flat(k).moment.position - best.moment.position) / 8 + 1;
    const bool is_projection =
        mean < 0.95 && transmission_beside(k, reach) > 0.98 &&
        std::abs(transmission_beside(brightest_, reach) - mean) < 0.25 * (1 - mean);
    if (!(mean < 0.4 || has_shadow || is_projection)) return;
    refuse(flat(k), "flats",
           fmt::format("have {}{:.0f}% of the light of {}, as when the sample is in the beam or "
                       "the beam is lost",
                       has_shadow && mean >= 0.4 ? "in places only " : "",
                       100 * (has_shadow && mean >= 0.4 ? low : mean), name_run(best, "flats")));
  }

  void compare_projection(const SampledRun& projection) {
    const Moment& moment = projection.run->moment;
    const Profile light = light_of(projection);
    const std::array scales = light_scales(moment, flat(brightest_).moment);
    const double scale = std::min(scales[0], scales[1]);
    const Profile ratios = lit_ratios(light, light_[brightest_], scan_.grid);
    const double high = quantile_of(ratios, 0.9) * scale;
    const double low = quantile_of(ratios, 0.1) * scale;
    // An even excess that only the stated times bring about says nothing against the frames.
    if (high > 1.5 && (high > 1.5 * scale || high > 1.3 * low)) {
      refuse(flat(brightest_), "flats",
             fmt::format("are darker than the projection in frame {}, in places {:.3g} times, as "
                         "when the sample is in the beam, the beam is off or their exposure is "
                         "shorter",
                         moment.position, high));
    }
    if (!darks_.empty() && low < -0.05) {
      refuse(*scan_.darks[blend_darks(dark_moments_, moment, false).entry[0]].run, "darks",
             fmt::format("seem lit, as they are brighter than the projection in frame {}",
                         moment.position));
    }
  }

  /// Flats with the sample in them look like the projection at their angle. Against them, one at
  /// another angle is brighter where the sample was, and darker where it is.
  void check_moving_sample() {
    std::optional<Index> alike;
    bool has_moved = false;
    for (const SampledRun& projection : scan_.projections) {
      const Moment& moment = projection.run->moment;
      // A beam that drifts comes close to one of the runs.
      bool differs_from_all = true;
      for (std::size_t k = 0; k < flats_.size(); ++k) {
        const double scale = light_scales(moment, flat(k).moment)[1];
        const Profile ratios = lit_ratios(light_of(projection), light_[k], scan_.grid);
        if (ratios.size() < 16) return;
        const double low = quantile_of(ratios, 0) * scale;
        const double high = quantile_of(ratios, 1) * scale;
        if (k == brightest_ && low > 0.95 && high < 1.05) alike = moment.position;
        differs_from_all = differs_from_all && low < 0.85 && high > 1.2;
      }
      has_moved = has_moved || differs_from_all;
    }
    if (!alike || !has_moved) return;
    refuse(
        flat(brightest_), "flats",
        fmt::format("look like the projection in frame {}, and others are brighter in places, as "
                    "when the sample is in the beam",
                    *alike));
  }

  /// How much of a dark grows with time is not known, so it is taken that all of it may.
  void check_exposures() {
    std::optional<Remark> warning;
    for (const auto* const runs : {&scan_.flats, &scan_.projections}) {
      for (std::size_t k = 0; k < runs->size() && !darks_.empty(); ++k) {
        const Moment& moment = (*runs)[k].run->moment;
        const Blend blend = blend_darks(dark_moments_, moment, linear_);
        const auto& time = dark_moments_[blend.entry[0]].exposure;
        if (!exposures_differ(time, moment.exposure) ||
            exposures_differ(time, dark_moments_[blend.entry[1]].exposure))
          continue;
        const double error = std::min(std::abs(known_ratio(moment.exposure, time) - 1), 1.0) *
                             mean_of(darks_[blend.entry[0]]) / beam_for(moment);
        if (!(error > 0.03)) continue;
        const Run& dark = *scan_.darks[blend.entry[0]].run;
        const std::string cause = fmt::format(
            "have an exposure time of {:.4g}, and no darks have the {:.4g} of the {}, which may "
            "put the result {:.0f}% off",
            time.value_or(0), moment.exposure.value_or(0),
            runs == &scan_.flats ? "flats" : "projections", 100 * error);
        if (error > 0.1 && !faults_.refusal) {
          faults_.refusal = make_warning(
              "darks_of_other_exposure",
              "{} {}. Name darks of both times with `darks=`. If the dark does not grow with time, "
              "pass `trust_scan`.",
              name_run(dark, "darks"), cause);
        }
        warning = make_warning("darks_of_other_exposure", "{} {}.", name_run(dark, "darks"), cause);
      }
    }
    if (warning) faults_.warnings.push_back(std::move(*warning));
  }

  const SampledScan& scan_;
  bool linear_;
  std::vector<Moment> dark_moments_;
  std::vector<Profile> darks_;
  std::vector<Profile> flats_;
  std::vector<Profile> light_;  ///< The flats less their darks.
  std::size_t brightest_ = 0;
  RunFaults faults_;
};

}  // namespace

bool RunFaults::any() const {
  return !unlit.empty() || refusal || !warnings.empty();
}

RunFaults find_faults(const SampledScan& scan, bool linear) {
  return RunChecker(scan, linear).check();
}

std::string name_run(const Run& run, std::string_view kind, const std::vector<Index>& places) {
  const std::string frames = name_frames(numbers_in(run, places));
  if (run.can_skip) return fmt::format("the {} in {}", kind, frames);
  if (run.frames.info().shape[axis_z] == 1) return fmt::format("the {} of {}", kind, run.name);
  return fmt::format("the {} in {} of {}", kind, frames, run.name);
}

Remark refusal_of(const Run& run, std::string_view kind, std::string_view cause) {
  const std::string code = fmt::format("bad_{}", kind);
  if (!run.can_skip) {
    return make_warning(code,
                        "{} {}. Name others with `{}=`. If they are sound, pass `trust_scan`.",
                        name_run(run, kind), cause, kind);
  }
  const std::vector<Index> numbers = numbers_in(run, {});
  return make_warning(code,
                      "{} {}. Pass `skip_frames={}:{}`, or name others with `{}=`. If they are "
                      "sound, pass `trust_scan`.",
                      name_run(run, kind), cause, numbers.front(), numbers.back() + 1, kind);
}

}  // namespace voxmill::tomography
