// The methods of Volume that return another.

#include "ops/astype/checked_cast.h"
#include "volume/state.h"
#include "base/error.h"
#include "statistics/measure.h"

namespace voxmill {
namespace {

StepPtr slice_unless_whole(const Info& info, const Box& box, const Shape& steps) {
  return box == Box::of(info.shape) && steps == ones ? nullptr : make_slice(info, box, steps);
}

Shape shape_after(const Info& info, const ResampleOptions& options) {
  Shape shape = info.shape;
  if (!options.shape.empty()) {
    if (!options.voxel_size.empty()) {
      fail(ErrorKind::invalid_argument, "resample to a voxel size or to a shape, not to both.");
    }
    const Shape wanted = info.spread(options.shape, "the shape", Index{1});
    for (const int axis : spatial_axes) shape[axis] = wanted[axis];
    return shape;
  }
  std::array<double, rank> sizes = info.comparable_scales();
  std::array<double, rank> targets{};
  // Projections are no distance apart.
  const auto is_space = [&](int axis) {
    return info.axes[axis].present && (axis != axis_z || !info.projections);
  };
  if (options.voxel_size.empty()) {
    targets.fill(std::numeric_limits<double>::infinity());
    for (const int axis : spatial_axes) {
      if (is_space(axis)) targets.fill(std::min(targets[0], sizes[axis]));
    }
  } else {
    targets = info.spread(options.voxel_size, "the voxel size to resample to", 1.0);
    for (const int axis : spatial_axes) sizes[axis] = std::abs(info.axes[axis].scale);
  }
  for (const int axis : spatial_axes) {
    if (!is_space(axis)) continue;
    const double length =
        std::nearbyint(static_cast<double>(shape[axis]) * sizes[axis] / targets[axis]);
    shape[axis] = length > 1 ? static_cast<Index>(std::min(length, 0x1p62)) : 1;
  }
  return shape;
}

}  // namespace

Volume Volume::crop(const std::map<char, Slice>& ranges) const {
  return state_->then([&](const Info& info) {
    const auto [box, steps] = resolve_ranges(info, ranges);
    return slice_unless_whole(info, box, steps);
  });
}

Volume Volume::stride(const std::vector<std::int64_t>& steps) const {
  return state_->then([&](const Info& info) {
    return slice_unless_whole(info, Box::of(info.shape), info.spread(steps, "a stride", Index{1}));
  });
}

Volume Volume::reverse_time() const {
  const Chain& chain = state_->chain;
  if (!chain.info().axes[axis_t].present ||
      chain.info().shape[axis_t] != chain.source_info().shape[axis_t]) {
    naming(state_->name(),
           [] { fail(ErrorKind::mismatch, "only a time axis that is whole can be reversed."); });
  }
  Chain reversed(reversed_in_time(chain.shared_source()), chain.source_info());
  for (const StepPtr& step : chain.steps()) reversed = reversed.then(step);
  auto origin = std::make_shared<Origin>(*state_->origin);
  origin->reversed = !origin->reversed;
  return make_volume(std::move(reversed), std::move(origin));
}

Volume Volume::bin(const std::vector<std::int64_t>& factors, const std::string& method) const {
  return state_->then([&](const Info& info) {
    const Shape spread = info.spread(factors, "a factor to bin by", Index{1});
    const BlockMethod chosen = choose_method(info, method, BlockMethod::mean);
    return spread == ones ? nullptr : make_bin(info, spread, chosen);
  });
}

Volume Volume::astype(DType dtype) const {
  return state_->then([&](const Info& info) {
    return dtype == info.dtype ? nullptr : make_checked_cast(info, dtype, state_->name());
  });
}

Volume Volume::resample(const ResampleOptions& options) const {
  return state_->then([&](const Info& info) {
    const bool discrete = info.label || info.dtype == DType::boolean;
    const Interpolation usual = discrete ? Interpolation::nearest : Interpolation::linear;
    const Interpolation method =
        options.method.empty() ? usual : parse_interpolation(options.method);
    const Shape shape = shape_after(info, options);
    return shape == info.shape ? nullptr : make_resample(info, shape, method, options.antialias);
  });
}

std::pair<double, double> Volume::limits(std::pair<double, double> quantiles,
                                         const RunOptions& run) const {
  const auto [low, high] = quantiles;
  check_quantiles({low, high});
  if (low > high)
    fail(ErrorKind::invalid_argument, "the lower quantile must come first; not {} and {}.", low,
         high);
  const auto found = [&](double first, double second) {
    // Between its extremes, only a constant comes to that, and loses nothing.
    const auto& tell = run.warning && quantiles != std::pair(0.0, 1.0) ? run.warning : run.note;
    if (first == second && tell) {
      tell(fmt::format(
          "the quantiles {} and {} are both {}, so every voxel becomes 0. {} --limits LO,HI.",
          quantiles.first, quantiles.second, first,
          quantiles == std::pair(0.0, 1.0) ? "To keep a constant, pass"
                                           : "Choose them farther apart, as 0,1, or pass"));
    }
    return std::pair(first, second);
  };
  const Quantiles& opened = state_->origin->quantiles;
  const bool were_stored =
      state_->chain.steps().empty() && find_quantile(opened, low) && find_quantile(opened, high);
  if (were_stored) {
    const Quantiles stored = stored_quantiles();
    const auto first = find_quantile(stored, low);
    const auto second = find_quantile(stored, high);
    if (first && second && first <= second) return found(*first, *second);
  }
  if (run.part) {
    fail(ErrorKind::mismatch,
         "{}: each part would read all of it for its quantiles. Store them with voxmill stats "
         "--store, or pass --limits.",
         state_->name());
  }
  Context context(run);
  if (were_stored) {
    context.note(
        "the stored quantiles are not those of these voxels, which are read once more to find "
        "them. To renew them, run voxmill stats --store.");
  } else if (!state_->name().empty()) {
    context.note(
        fmt::format("no quantiles {} and {} are stored for these voxels, so they are read once "
                    "more to find them.",
                    low, high));
  }
  const auto values = naming(state_->name(), [&] {
    return measure_quantiles({state_->chain, context, state_->name()}, {low, high});
  });
  return std::isnan(values[0]) ? std::pair(0.0, 0.0) : found(values[0], values[1]);
}

Volume Volume::normalize(const NormalizeOptions& options, const RunOptions& run) const {
  if (options.limits && options.quantiles) {
    fail(ErrorKind::invalid_argument, "normalise between limits or between quantiles, not both.");
  }
  Normalization n{.gamma = options.gamma,
                  .ceiling = options.ceiling.value_or(std::numeric_limits<double>::infinity()),
                  .first = options.to.first,
                  .last = options.to.second};
  check_normalization(n);  // before a pass that may take long
  std::tie(n.low, n.high) =
      options.limits ? *options.limits : limits(options.quantiles.value_or(std::pair(0, 1)), run);
  return state_->then([&](const Info& info) { return make_normalize(info, n); });
}

}  // namespace voxmill
