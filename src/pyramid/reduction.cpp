#include "pyramid/reduction.h"

#include "base/error.h"
#include "ops/bin/bin.h"

namespace voxmill {
namespace {

double ratio(Index a, Index b) {
  return static_cast<double>(a) / static_cast<double>(b);
}

std::optional<Index> find_factor(Index finer, Index coarser, double scale_ratio) {
  if (finer == coarser) return 1;
  const double hint = scale_ratio > 1 && scale_ratio < 1e9 ? scale_ratio : ratio(finer, coarser);
  const auto below = static_cast<Index>(hint);
  const auto distance = [hint](Index factor) {
    return std::abs(static_cast<double>(factor) - hint);
  };
  std::optional<Index> best;
  for (const Index factor : {below, below + 1, finer / coarser, ceil_div(finer, coarser)}) {
    const bool explains = factor >= 1 && (coarser == ceil_div(finer, factor) ||
                                          coarser == std::max<Index>(1, finer / factor));
    if (explains && (!best || distance(factor) < distance(*best))) best = factor;
  }
  return best;
}

}  // namespace

std::optional<Method> Method::find(std::string_view name) {
  if (const auto block = find_method(name)) return Method{*block};
  for (const auto zoom : {Interpolation::nearest, Interpolation::linear, Interpolation::cubic}) {
    if (name == interpolation_name(zoom)) return Method{.zoom = zoom};
  }
  return std::nullopt;
}

Method Method::choose(const Info& info, std::string_view name, const Method& usual) {
  const auto method = name.empty() ? usual : find(name);
  if (!method) {
    fail(ErrorKind::invalid_argument,
         "'{}' is not a method. Choose from mean, mode, min, max, median, stride, nearest, linear, "
         "cubic.",
         name);
  }
  if (!method->zoom) return {choose_method(info, name, usual.block)};
  if (usual_zoom(info) != Interpolation::nearest) return *method;
  if (!name.empty() && method->zoom != Interpolation::nearest) {
    fail(
        ErrorKind::mismatch,
        "{} would mix labels or masks into values that nobody drew. Use `method=mode`, or nearest.",
        name);
  }
  return {.zoom = Interpolation::nearest};
}

std::optional<Method> stated_method(const Multiscale& multiscale) {
  const auto found = Method::find(multiscale.method);
  return found && (multiscale.is_ours || !found->zoom) ? found : std::nullopt;
}

Interpolation usual_zoom(const Info& info) {
  return info.label || info.dtype == DType::boolean ? Interpolation::nearest
                                                    : Interpolation::linear;
}

Reduction Reduction::between(const Info& finer, const Info& coarser, const Method& method) {
  Reduction reduction{coarser.shape, ones, method};
  if (method.zoom) return reduction;
  for (const int axis : spatial_axes) {
    const auto factor = find_factor(finer.shape[axis], coarser.shape[axis],
                                    coarser.axes[axis].scale / finer.axes[axis].scale);
    if (!factor) return {coarser.shape, ones, {.zoom = usual_zoom(finer)}};
    reduction.factors[axis] = *factor;
  }
  return reduction;
}

Info Reduction::after(const Info& finer) const {
  Info info = method.zoom ? finer : reduced(finer, factors, method.block == BlockMethod::stride);
  for (const int axis : spatial_axes) {
    if (method.zoom) info.axes[axis].enlarge(ratio(finer.shape[axis], shape[axis]));
  }
  info.shape = shape;
  return info;
}

Reduction Reduction::simplest(const Shape& finer) const {
  if (method.zoom != Interpolation::linear) return *this;
  Reduction blocks{shape};
  for (const int axis : spatial_axes) {
    if (finer[axis] != shape[axis] && finer[axis] != 2 * shape[axis]) return *this;
    blocks.factors[axis] = finer[axis] / shape[axis];
  }
  return blocks;
}

Chain Reduction::apply(const Chain& finer) const {
  const Reduction own = simplest(finer.info().shape);
  if (own.method.zoom) return finer.then(make_zoom(finer.info(), shape, *own.method.zoom));
  const Chain blocks = finer.then(make_bin(finer.info(), own.factors, own.method.block));
  return blocks.then(make_slice(blocks.info(), Box::of(shape)));
}

bool can_follow(const Shape& finer, const Shape& coarser) {
  for (int axis = 0; axis < rank; ++axis) {
    if (coarser[axis] > finer[axis] || coarser[axis] < (axis < axis_z ? finer[axis] : 1))
      return false;
  }
  return true;
}

}  // namespace voxmill
