#include "tasks/tomography/correction.h"

#include "base/error.h"
#include "engine/computed/accumulate.h"
#include "ops/table.h"
#include "tasks/tomography/distortion.h"
#include "tasks/tomography/phase/air.h"
#include "tasks/tomography/phase/paganin.h"
#include "tasks/tomography/steps.h"
#include "tasks/tomography/stripes/dead_pixels.h"

namespace voxmill::tomography {
namespace {

bool all_have(const std::vector<Moment>& moments, std::optional<double> Moment::* value) {
  return std::ranges::all_of(moments,
                             [value](const Moment& moment) { return (moment.*value).has_value(); });
}

void require_positive(const std::vector<Moment>& moments, std::optional<double> Moment::* value,
                      std::string_view whose, std::string_view what, std::string_view option) {
  for (const Moment& moment : moments) {
    const double number = (moment.*value).value_or(1);
    if (number > 0 && std::isfinite(number)) continue;
    if (moments.size() > 1 &&
        std::ranges::none_of(moments, [value](const Moment& other) { return other.*value > 0; })) {
      fail(ErrorKind::mismatch, "{} {} and all after it have {} of {}. Pass `{}=off`.", whose,
           moment.position, what, number, option);
    }
    fail(ErrorKind::mismatch, "{0} {1} has {2} of {3}. Pass `skip_frames={1}:{4}`, or `{5}=off`.",
         whose, moment.position, what, number, moment.position + 1, option);
  }
}

void add_frame(Division& division, const Moment& frame, const Correction& correction,
               const std::vector<Moment>& flats, const std::vector<Moment>& darks) {
  const bool linear = correction.settings.linear;
  const Blend dark = blend_darks(darks, frame, linear);
  const Blend blend = blend_at(flats, frame.position, linear);
  division.frames.push_back({dark.entry, blend.entry});
  FrameWeights& weights =
      division.weights.emplace_back(FrameWeights{static_cast<float>(dark.weight)});
  // nabu's forms take one current for both flats.
  const Blend one =
      blend_at(flats, frame.position, linear && correction.current == CurrentRule::interpolated);
  const auto current_of = [&](std::size_t k) { return flats[one.entry.at(k)].current.value_or(1); };
  const double common = std::lerp(current_of(0), current_of(1), one.weight);
  const auto ratio = [](const std::optional<double>& a, const std::optional<double>& b) {
    return a && b ? *a / *b : 1;
  };
  for (std::size_t k = 0; k < 2; ++k) {
    const Moment& flat = flats[blend.entry.at(k)];
    double weight = (k == 0 ? 1 - blend.weight : blend.weight) *
                    ratio(frame.exposure, flat.exposure) * correction.settings.options.flat_factor;
    if (correction.current != CurrentRule::off)
      weight *=
          ratio(frame.current, correction.current == CurrentRule::per_flat ? flat.current : common);
    weights.flats.at(k) = static_cast<float>(weight);
  }
}

/// Averages the finite values of a float32 stack along z. A mean that is not positive becomes 1.
Plane measure_mean_frame(const Chain& frames, std::string_view name, const RunOptions& run) {
  // A value beyond this is no transmission, and one such frame would spoil its pixel in all.
  constexpr double largest = 0x1p24 - 1;
  Plane mean(frame_shape(frames.info(), name));
  Context context(run);
  context.reserve(mean.view().byte_count());
  accumulate_into(frames, {axis_z, Accumulation::Method::mean, largest}, mean.view(), context, name,
                  "averaging");
  context.release_notes();
  for (float& pixel : mean.pixels()) pixel = pixel > 0 ? pixel : 1;
  return mean;
}

}  // namespace

CurrentRule check_moments(const std::vector<Moment>& frames, const std::vector<Moment>& flats,
                          const Settings& settings, std::vector<Remark>& notes) {
  const bool frames_have = all_have(frames, &Moment::current);
  const bool known = frames_have && all_have(flats, &Moment::current);
  const CurrentRule rule =
      settings.current.value_or(known ? CurrentRule::per_flat : CurrentRule::off);
  if (!known && rule != CurrentRule::off) {
    fail(ErrorKind::mismatch,
         "the ring current of the {} is not known, so it cannot be corrected for.",
         frames_have ? "flats" : "projections");
  }
  if (!known && frames_have && !settings.current)
    notes.push_back(make_warning(
        "current_unused",
        "the ring current of the flats is not known, so that of the projections is not used."));
  if (!frames_have && all_have(flats, &Moment::current) && !settings.current)
    notes.push_back(make_warning(
        "current_unused",
        "the ring current of the projections is not known, so that of the flats is not used."));
  if (all_have(frames, &Moment::exposure) != all_have(flats, &Moment::exposure)) {
    notes.push_back(make_warning("exposure_unused",
                                 "exposure times are not known for both projections and flats, so "
                                 "they are taken to be the same."));
  }
  for (const auto& [moments, whose] :
       {std::pair(&frames, "frame"), std::pair(&flats, "the run of flats from frame")}) {
    if (rule != CurrentRule::off)
      require_positive(*moments, &Moment::current, whose, "a ring current", "current");
    require_positive(*moments, &Moment::exposure, whose, "an exposure time", "exposure");
  }
  return rule;
}

Chain correct(const Chain& radios, const Correction& correction, const RunOptions& run) {
  const FlatFieldOptions& options = correction.settings.options;
  const References& references = *correction.references;
  Division division{
      correction.references, {}, {}, {}, options.fill_dead ? std::nullopt : options.nan_value};
  const std::vector<Moment> flats = moments_of(references.flats);
  const std::vector<Moment> darks = moments_of(references.darks);
  for (const Moment& frame : correction.frames)
    add_frame(division, frame, correction, flats, darks);
  if (const auto tile = correction.settings.distortion_tile) {
    division.shifts = Shifts::lay_out(references.frame, *tile);
    if (references.are_read) {
      const Range all{0, std::ssize(correction.frames)};
      measure_shifts(radios, options.double_flat ? all : correction.wanted, division,
                     correction.name, run);
    }
  }
  Chain chain = radios.then(make_division(radios.info(), std::move(division)));
  if (options.fill_dead)
    chain = chain.then(make_dead_pixel_filling(chain.info(), options.nan_value));
  if (options.hot_pixels)
    chain = chain.then(make_hot_pixel_removal(chain.info(), *options.hot_pixels));
  if (correction.air) {
    const Range needed =
        options.double_flat ? Range{0, std::ssize(correction.frames)} : correction.wanted;
    chain = normalised_to_air(chain, *correction.air, references.are_read ? needed : Range{},
                              correction.name, run);
  }
  if (options.double_flat) {
    auto mean =
        std::make_shared<References>(References{references.frame, {}, {}, references.are_read});
    mean->darks.push_back({{}, Plane(references.frame)});
    mean->flats.push_back({{},
                           references.are_read ? measure_mean_frame(chain, correction.name, run)
                                               : Plane(references.frame)});
    const std::size_t count = correction.frames.size();
    chain = chain.then(make_division(
        chain.info(),
        {mean, std::vector<FrameMix>(count), std::vector<FrameWeights>(count), {}, {}, false}));
  }
  if (options.paganin)
    chain = retrieve_phase(chain, {*options.paganin, correction.energy, correction.distance});
  if (!options.minus_log) return chain;
  return operation_named("minus_log").make()->apply({chain, correction.name, {}});
}

}  // namespace voxmill::tomography
