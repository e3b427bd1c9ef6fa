#pragma once

#include "engine/context.h"
#include "volume/step.h"

namespace voxmill {

/// How levels follow from one another.
class LevelRule {
 public:
  /// No `factors`: halve the axes whose voxels are smallest. No `count`: go on to a side of 256.
  LevelRule(const Info& finest, const std::vector<Index>& factors, std::optional<int> count);

  /// From `level` to the next. An axis of length 1 is left alone.
  Shape factors_after(const Info& level) const;
  /// Whether a pyramid of `count` levels that ends with `last` gets another.
  bool wants_more(const Info& last, Index count) const;
  /// Tells the user if there are fewer levels than were asked for.
  void explain(Index count, const Context& context) const;

 private:
  std::optional<Shape> factors_;
  std::optional<int> count_;
};

/// What a pyramid's metadata says of how it was made.
Json pyramid_provenance();

}  // namespace voxmill
