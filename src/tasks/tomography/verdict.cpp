#include "tasks/tomography/verdict.h"

#include <map>
#include <numeric>

#include "base/text.h"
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

/// `a` over `b`, or 1 unless both are known.
double known_ratio(const std::optional<double>& a, const std::optional<double>& b) {
  const double ratio = a && b ? *a / *b : 1;
  return ratio > 0 && std::isfinite(ratio) ? ratio : 1;
}

/// What makes frames at `from` comparable with those at `to`: by the exposure time alone, and with
/// the ring current. A monitor may be wrong, so a fault must show under both.
std::array<double, 2> light_scales(const Moment& from, const Moment& to) {
  const double by_time = known_ratio(to.exposure, from.exposure);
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
  std::vector<Index> better;  ///< Those that are darker darks or brighter flats.
};

class Judge {
 public:
  Judge(const Evidence& evidence, bool linear) : evidence_(evidence), linear_(linear) {
    verdict_.outlying_flats.resize(evidence.flats.size());
    verdict_.outlying_darks.resize(evidence.darks.size());
    for (const SampledRun& dark : evidence.darks) dark_moments_.push_back(dark.run->moment);
  }

  Verdict judge() && {
    take_medians();
    find_outlying_frames();
    if (verdict_.finds_fault()) take_medians();
    for (std::size_t k = 0; k < flats_.size(); ++k) {
      const double dark = std::abs(mean_of(dark_for(flat(k).moment)));
      if (!evidence_.darks.empty() && !(mean_of(light_[k]) > 0.05 * dark))
        verdict_.unlit.push_back(k);
    }
    // All else is measured against the beam.
    if (!verdict_.unlit.empty()) return std::move(verdict_);
    for (std::size_t k = 0; k < flats_.size(); ++k) check_saturation(k);
    check_exposures();
    for (std::size_t k = 0; k < darks_.size(); ++k) check_dark(k);
    for (std::size_t k = 0; k < flats_.size(); ++k) compare_flats(k);
    for (const SampledRun& projection : evidence_.projections) compare_projection(projection);
    check_moving_sample();
    return std::move(verdict_);
  }

 private:
  const Run& flat(std::size_t k) const { return *evidence_.flats[k].run; }

  /// The first cause is the one that is told.
  void refuse(const Run& run, std::string_view kind, std::string_view cause) {
    if (!verdict_.refusal.empty()) return;
    verdict_.refusal = fmt::format("{} {}. {}", name_run(run, kind), cause, way_out(run, kind));
  }

  Profile dark_for(const Moment& moment) const {
    if (darks_.empty()) return Profile(evidence_.grid.size());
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
    for (std::size_t k = 0; k < evidence_.darks.size(); ++k)
      darks_.push_back(
          median_profile(evidence_.darks[k].samples, verdict_.outlying_darks[k], false));
    double most = -std::numeric_limits<double>::infinity();
    for (std::size_t k = 0; k < evidence_.flats.size(); ++k) {
      flats_.push_back(
          median_profile(evidence_.flats[k].samples, verdict_.outlying_flats[k], true));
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
      const std::vector<SampledRun>& runs = are_flats ? evidence_.flats : evidence_.darks;
      const std::string_view kind = are_flats ? "flats" : "darks";
      for (std::size_t k = 0; k < runs.size(); ++k) {
        const Run& run = *runs[k].run;
        const Profile& middle = (are_flats ? flats_ : darks_)[k];
        const double beam = are_flats ? beam_for(run.moment) : mean_of(light_[brightest_]);
        OutlyingFrames odd(
            runs[k].samples, middle, are_flats,
            std::max((are_flats ? 0.1 : 0.02) * beam, 0.05 * std::abs(mean_of(middle))));
        if (are_flats) odd.all = with_shadowed_flats(k, odd.all);
        if (odd.all.empty()) continue;
        (are_flats ? verdict_.outlying_flats : verdict_.outlying_darks)[k] = odd.all;
        verdict_.warnings.push_back(
            phrase("{} are left out, as they are far from the rest of their run. To keep them, "
                   "pass `trust_scan`.",
                   name_run(run, kind, odd.all)));
        if (4 * std::ssize(odd.better) > runs[k].samples.count()) {
          refuse(run, kind,
                 fmt::format("disagree: most are far {} than {}", are_flats ? "darker" : "brighter",
                             name_frames(numbers_in(run, odd.better))));
        }
      }
    }
  }

  /// Adds to `odd` the frames that a small sample darkens in places, which hardly moves their mean.
  /// Noise and drift would brighten other places.
  std::vector<Index> with_shadowed_flats(std::size_t k, const std::vector<Index>& odd) const {
    const Samples& run = evidence_.flats[k].samples;
    const Profile dark = dark_for(flat(k).moment);
    const auto light = [&](Index i) { return difference(profile_of(run.frame(i)), dark); };
    Profile best;
    double most = 0;
    for (Index i = 0; i < run.count(); ++i) {
      Profile own = light(i);
      if (const double mean = mean_of(own); mean > most && !std::ranges::binary_search(odd, i)) {
        most = mean;
        best = std::move(own);
      }
    }
    if (best.empty()) return odd;
    std::vector<Index> all;
    for (Index i = 0; i < run.count(); ++i) {
      const Profile ratios = lit_ratios(light(i), best, evidence_.grid);
      const double usual = quantile_of(ratios, 0.5);
      const bool is_shadowed = ratios.size() >= 16 && quantile_of(ratios, 0) < 0.7 * usual &&
                               quantile_of(ratios, 1) < 1.05 * usual;
      if (is_shadowed || std::ranges::binary_search(odd, i)) all.push_back(i);
    }
    return all;
  }

  /// Many pixels share the highest value, which is the end of a detector's range or cuts a noisy
  /// pattern off.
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
    const Run& run = *evidence_.darks[k].run;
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
                           name_run(*evidence_.darks[other].run, "darks")));
      }
    }
    // A dark owes nothing to the beam. With light in it, it follows what is left of the flat; with
    // the sample's shadow in it, it runs against that.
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
    const Index end = moment.position + evidence_.flats[k].samples.count();
    for (const SampledRun& projection : evidence_.projections) {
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
    const Profile ratios = lit_ratios(light_[k], light_[brightest_], evidence_.grid);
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
    const Profile ratios = lit_ratios(light, light_[brightest_], evidence_.grid);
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
      refuse(*evidence_.darks[blend_darks(dark_moments_, moment, false).entry[0]].run, "darks",
             fmt::format("seem lit, as they are brighter than the projection in frame {}",
                         moment.position));
    }
  }

  /// Flats with the sample in them look like the projection at their angle. Against them, one at
  /// another angle is brighter where the sample was, and darker where it is.
  void check_moving_sample() {
    std::optional<Index> alike;
    bool has_moved = false;
    for (const SampledRun& projection : evidence_.projections) {
      const Moment& moment = projection.run->moment;
      // A beam that drifts comes close to one of the runs.
      bool differs_from_all = true;
      for (std::size_t k = 0; k < flats_.size(); ++k) {
        const double scale = light_scales(moment, flat(k).moment)[1];
        const Profile ratios = lit_ratios(light_of(projection), light_[k], evidence_.grid);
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
    std::string warning;
    for (const auto* const runs : {&evidence_.flats, &evidence_.projections}) {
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
        const Run& dark = *evidence_.darks[blend.entry[0]].run;
        const std::string cause = fmt::format(
            "have an exposure time of {:.4g}, and no darks have the {:.4g} of the {}, which may "
            "put the result {:.0f}% off",
            time.value_or(0), moment.exposure.value_or(0),
            runs == &evidence_.flats ? "flats" : "projections", 100 * error);
        if (error > 0.1 && verdict_.refusal.empty()) {
          verdict_.refusal = phrase(
              "{} {}. Name darks of both times with `darks=`. If the dark does not grow with time, "
              "pass `trust_scan`.",
              name_run(dark, "darks"), cause);
        }
        warning = fmt::format("{} {}.", name_run(dark, "darks"), cause);
      }
    }
    if (!warning.empty()) verdict_.warnings.push_back(std::move(warning));
  }

  const Evidence& evidence_;
  bool linear_;
  std::vector<Moment> dark_moments_;
  std::vector<Profile> darks_;
  std::vector<Profile> flats_;
  std::vector<Profile> light_;  ///< The flats less their darks.
  std::size_t brightest_ = 0;
  Verdict verdict_;
};

}  // namespace

bool Verdict::finds_fault() const {
  return !unlit.empty() || !refusal.empty() || !warnings.empty();
}

Verdict judge(const Evidence& evidence, bool linear) {
  return Judge(evidence, linear).judge();
}

std::string name_run(const Run& run, std::string_view kind, const std::vector<Index>& places) {
  const std::string frames = name_frames(numbers_in(run, places));
  if (run.can_skip) return fmt::format("the {} in {}", kind, frames);
  if (run.frames.info().shape[axis_z] == 1) return fmt::format("the {} of {}", kind, run.name);
  return fmt::format("the {} in {} of {}", kind, frames, run.name);
}

std::string way_out(const Run& run, std::string_view kind) {
  return phrase(
      "{} others with `{}=`. If they are sound, pass `trust_scan`.",
      run.can_skip ? fmt::format("Pass {}, or name", skip_flag(numbers_in(run, {}))) : "Name",
      kind);
}

}  // namespace voxmill::tomography
