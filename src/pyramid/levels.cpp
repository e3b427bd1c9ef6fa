#include "pyramid/levels.h"

#include "base/error.h"

namespace voxmill {
namespace {

/// A factor barely above 1 would otherwise make thousands of levels.
constexpr int most_automatic_levels = 100;

Index zoomed(Index length, double factor) {
  return std::max<Index>(1, static_cast<Index>(static_cast<double>(length) / factor));
}

void check_axes(const Info& finest, const std::array<bool, rank>& reduces) {
  if (reduces[axis_t] || reduces[axis_c])
    fail(ErrorKind::mismatch, "a pyramid never reduces time or channels.");
  if (reduces[axis_z] && finest.projections) {
    fail(ErrorKind::mismatch,
         "a pyramid never reduces across projections, so the factor of z must be 1.");
  }
}

}  // namespace

LevelRule::LevelRule(const Info& finest, const LevelRequest& request, const Method& usual)
    : count_(request.count) {
  if (count_ && *count_ < 1) {
    fail(ErrorKind::invalid_argument, "levels must be at least 1, as level 0 counts; not {}.",
         *count_);
  }
  const std::vector<double>& factors = request.factors;
  if (!factors.empty() && !request.shapes.empty())
    fail(ErrorKind::invalid_argument, "give the levels' factors or their shapes, not both.");
  std::optional<double> fraction;
  for (const double factor : factors) {
    if (!(factor >= 1 && factor <= 0x1p40)) {
      fail(ErrorKind::invalid_argument,
           "the factor {} is {}; factors must be positive numbers from 1 on.", factor,
           factor < 1 ? "below 1, and would enlarge the levels" : "beyond any real volume");
    }
    if (factor != std::floor(factor)) fraction = factor;
  }
  if (!factors.empty()) {
    const Factors& all = factors_.emplace(finest.spread_all(factors, "factors", {1, 1, 1, 1, 1}));
    check_axes(finest, {all[axis_t] > 1, all[axis_c] > 1, factors.size() > 1 && all[axis_z] > 1});
  }
  take_shapes(finest, request.shapes);
  const bool zooms = !usual.zoom && (fraction || !shapes_.empty());
  method_ =
      Method::choose(finest, request.method, zooms ? Method{.zoom = usual_zoom(finest)} : usual);
  if (fraction && !method_.zoom) {
    fail(ErrorKind::invalid_argument,
         "{} takes whole factors, not {}. For that, choose the method nearest, linear or cubic.",
         method_.name(), *fraction);
  }
}

LevelRule::LevelRule(const Info& labels, Reductions image, const std::optional<Method>& own)
    : count_(image.size()), image_(std::move(image)) {
  require_integer_labels(labels);
  // The image's method decides where the voxels of a level lie, and the labels' must lie there too.
  const Method& theirs = image_[0].method;
  if (theirs.zoom) {
    method_.zoom = Interpolation::nearest;
  } else if (theirs.block == BlockMethod::stride) {
    method_.block = BlockMethod::stride;
  } else {
    const bool keeps = own && !own->zoom && own->block != BlockMethod::stride;
    method_ = Method::choose(labels, "", keeps ? *own : Method{});
  }
}

void LevelRule::take_shapes(const Info& finest, const std::vector<std::vector<Index>>& shapes) {
  for (const std::vector<Index>& given : shapes) {
    const Shape shape = finest.spread_all(given, "a shape", finest.shape);
    if (!shapes_.empty()) {
      const Shape& before = shapes_.back();
      check_axes(finest, {shape[axis_t] < before[axis_t], shape[axis_c] < before[axis_c],
                          shape[axis_z] < before[axis_z]});
      if (shape == before || !can_follow(before, shape)) {
        fail(ErrorKind::invalid_argument, "the shapes must decrease, but level {} is {} after {}.",
             shapes_.size(), finest.format(shape), finest.format(before));
      }
    }
    shapes_.push_back(shape);
  }
  if (shapes_.empty()) return;
  if (count_ && *count_ != std::ssize(shapes_)) {
    fail(ErrorKind::invalid_argument, "there are to be {}, but the shapes are {}.",
         counted(*count_, "level"), shapes_.size());
  }
  count_ = static_cast<int>(shapes_.size());
}

void LevelRule::require_shape(const Info& level, Index k) const {
  if (k < std::ssize(shapes_) && shapes_[k] != level.shape) {
    fail(ErrorKind::mismatch,
         "the shapes are those of all levels from 0 on, but level {} is {}, not {}.", k,
         level.format(level.shape), level.format(shapes_[k]));
  }
}

LevelRule::Factors LevelRule::factors_after(const Info& level) const {
  const auto scales = level.comparable_scales();
  const auto reduces = [&](int axis) {
    return level.shape[axis] > 1 && (axis != axis_z || !level.projections);
  };
  double smallest = std::numeric_limits<double>::infinity();
  for (const int axis : spatial_axes) {
    if (reduces(axis)) smallest = std::min(smallest, scales[axis]);
  }
  Factors factors{1, 1, 1, 1, 1};
  for (const int axis : spatial_axes) {
    if (!reduces(axis)) continue;
    // The margin makes sizes such as 0.45 and 0.3 compare as their decimals do, despite rounding.
    const double automatic = scales[axis] <= 1.5 * smallest * (1 + 1e-9) ? 2 : 1;
    factors[axis] = factors_ ? (*factors_)[axis] : automatic;
  }
  return factors;
}

Reduction LevelRule::follow_image(const Info& last, Index count) const {
  const Shape& before = image_[count - 1].shape;
  const Reduction& theirs = image_[count];
  Reduction own{last.shape, ones, method_};
  if (theirs.method.zoom) own.method = {.zoom = Interpolation::nearest};
  for (const int axis : spatial_axes) {
    const Index length = last.shape[axis];
    const double ratio =
        static_cast<double>(before[axis]) / static_cast<double>(theirs.shape[axis]);
    if (length == 1) continue;
    own.factors[axis] = theirs.factors[axis];
    if (length == before[axis]) {
      own.shape[axis] = theirs.shape[axis];
    } else {
      own.shape[axis] =
          own.method.zoom ? zoomed(length, ratio) : ceil_div(length, own.factors[axis]);
    }
  }
  return own;
}

std::optional<Reduction> LevelRule::next(const Info& last, Index count) const {
  constexpr Index small_enough = 256;
  if (count >= count_.value_or(most_automatic_levels)) return std::nullopt;
  if (!image_.empty()) return follow_image(last, count);
  if (!shapes_.empty()) {
    Info coarser = last;
    coarser.shape = shapes_[count];
    const Reduction reduction = Reduction::between(last, coarser, method_);
    if (reduction.method.zoom != method_.zoom) {
      fail(ErrorKind::mismatch,
           "no whole factors make {} of {}, as {} needs. Choose the method nearest, linear or "
           "cubic.",
           last.format(coarser.shape), last.format(last.shape), method_.name());
    }
    return reduction;
  }
  const Factors factors = factors_after(last);
  Reduction reduction{last.shape, ones, method_};
  bool wanted = false;
  for (const int axis : spatial_axes) {
    const Index length = last.shape[axis];
    if (!method_.zoom) reduction.factors[axis] = static_cast<Index>(factors[axis]);
    reduction.shape[axis] =
        method_.zoom ? zoomed(length, factors[axis]) : ceil_div(length, reduction.factors[axis]);
    wanted = wanted || (factors[axis] > 1 && (count_ || length > small_enough));
  }
  return wanted ? std::optional(reduction) : std::nullopt;
}

void LevelRule::note_missing_levels(Index count, const Context& context) const {
  if (count_ && count < *count_) {
    context.note("nothing_to_reduce", "nothing is left to reduce after {}, so there are not {}.",
                 counted(count, "level"), *count_);
  }
}

Json pyramid_provenance() {
  return Json::Object{{"method", "voxmill"},
                      {"version", VOXMILL_VERSION},
                      {"description", "Each level is made from the one before."}};
}

void require_integer_labels(const Info& info) {
  if (!is_integer(info.dtype)) {
    fail(ErrorKind::mismatch, "labels must be integers, not {}. Cast them, as with `dtype=uint32`.",
         dtype_name(info.dtype));
  }
}

}  // namespace voxmill
