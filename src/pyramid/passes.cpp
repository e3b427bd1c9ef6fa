#include "pyramid/passes.h"

#include "base/text.h"
#include "engine/work.h"
#include "text/unicode.h"

namespace voxmill {

Chain chain_of(const zarr::Array& array, const Order& order, Info info) {
  info.shape = permute(array.shape, order);
  return {permuted(zarr::make_source(array), order), std::move(info)};
}

PyramidPasses::PyramidPasses(Chain finest, const Order& order,
                             const std::optional<zarr::Array>& first)
    : last_(std::move(finest)), order_(order) {
  if (!first) return;
  Pass& pass = passes.emplace_back(Pass{.volume = last_, .task = "writing"});
  pass.levels.push_back(level_for(pass.volume.info().shape, ones, *first));
  pass.stored.emplace_back(last_);
}

void PyramidPasses::add(const Reduction& reduction, const zarr::Array& array) {
  const Reduction own = reduction.simplest(last_.info().shape);
  if (own.method.zoom) {
    passes.push_back(
        {.volume = own.apply(last_), .task = "writing", .reads_output = !passes.empty()});
    passes.back().levels.push_back(level_for(own.shape, ones, array));
    passes.back().stored.emplace_back(last_);
    return;
  }
  const bool joins = can_add_level_ &&
                     (passes.back().levels.size() == 1 || passes.back().method == own.method.block);
  if (!joins)
    passes.push_back(
        {last_, {{last_.info().shape}}, {}, "writing", !passes.empty(), {std::nullopt}});
  passes.back().method = own.method.block;
  passes.back().levels.push_back(level_for(own.shape, own.factors, array));
  passes.back().stored.emplace_back(last_);
}

Level PyramidPasses::level_for(const Shape& shape, const Shape& factors, const zarr::Array& array) {
  last_ = chain_of(array, order_, last_.info());
  can_add_level_ = !array.codecs.lossy();
  summary += labelled_line(
      "level " + plain_line(array.key),
      fmt::format("{}, {}", last_.info().format(last_.info().shape), array.describe_storage()));
  const auto has_leftovers = std::make_shared<bool>(false);
  return {shape, factors, permuted(zarr::make_sink(array, has_leftovers), order_), has_leftovers};
}

}  // namespace voxmill
