#pragma once

#include "device/accelerator.h"
#include "match/particle.h"
#include "match/search_plan.h"
#include "volume/sink.h"

namespace voxmill {

struct SearchInputs {
  Input tomogram;
  std::optional<Input> target_mask;
  Particle particle;
  std::vector<Rotation> rotations;
  bool float64 = false;
};

struct SearchTotals {
  double sigma = 0;  ///< The root mean square of all scores.
  Index voxels = 0;  ///< Those that have a score.
  Index trials = 0;  ///< The rotations that differ.
};

/// An exhaustive search, from its plan to its maps.
class Search {
 public:
  /// Plans; throws and names the least budget if the context's is too small.
  Search(const SearchInputs& inputs, Context& context);

  /// `fill` stands in for voxels that are not finite. The sinks get float32, in any boxes.
  SearchTotals run(double fill, Sink& scores, Sink& indices);

  std::string describe() const;
  Index peak_bytes() const;
  /// In seconds, from timing a few rotations.
  double estimate();

 private:
  class Tiles;

  void plan(Index device_budget);
  /// Plans anew for less if a device turns out not to have the memory that it said.
  std::unique_ptr<Tiles> make_tiles(bool harsh, double fill);

  const SearchInputs& inputs_;
  Context& context_;
  std::vector<Index> distinct_;  ///< Of equal rotations only the first can win.
  std::vector<const Accelerator*> accelerators_;
  Index reading_bytes_ = 0;
  Index fixed_bytes_ = 0;
  SearchPlan plan_;
  /// For tiles whose contrast is too great for single precision.
  std::optional<SearchPlan> fallback_;
};

}  // namespace voxmill
