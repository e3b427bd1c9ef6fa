#pragma once

#include "engine/context.h"
#include "pyramid/reduction.h"

namespace voxmill {

/// What a user asks of the levels. With no factors or shapes, the axes whose voxels are smallest
/// are halved; with no count, down to a side of 256.
struct LevelRequest {
  std::optional<int> count;
  std::vector<double> factors;
  std::vector<std::vector<Index>> shapes;
  std::string method;
};

/// How each level of a pyramid is made. The first entry holds level 0's shape, and the pyramid's
/// method.
using Reductions = std::vector<Reduction>;

/// Decides the shape and the method of each level from the one before.
class LevelRule {
 public:
  /// The method is `usual`, unless the request names another or its shapes need a zoom.
  LevelRule(const Info& finest, const LevelRequest& request, const Method& usual);
  /// Makes the rule for labels. They get as many levels as their `image`, and the same shapes if
  /// level 0 has the same.
  LevelRule(const Info& labels, Reductions image, const std::optional<Method>& own = {});

  const Method& method() const { return method_; }
  std::optional<int> count() const { return count_; }
  /// Returns how the level after `last` is made, when there are `count` levels so far. Returns
  /// nothing if the pyramid is complete.
  std::optional<Reduction> next(const Info& last, Index count) const;
  /// Throws if shapes were given, and level `k` has another.
  void require_shape(const Info& level, Index k) const;
  /// Tells the user if there are fewer levels than were asked for.
  void note_missing_levels(Index count, const Context& context) const;

 private:
  using Factors = std::array<double, rank>;

  void take_shapes(const Info& finest, const std::vector<std::vector<Index>>& shapes);
  Factors factors_after(const Info& level) const;
  Reduction follow_image(const Info& last, Index count) const;

  Method method_;
  std::optional<int> count_;
  std::optional<Factors> factors_;
  std::vector<Shape> shapes_;
  Reductions image_;
};

/// What a pyramid's metadata says of how it was made.
Json pyramid_provenance();

/// Throws unless the voxels can be labels.
void require_integer_labels(const Info& info);

}  // namespace voxmill
