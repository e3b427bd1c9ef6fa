#pragma once

#include "device/accelerator.h"
#include "tasks/match/search/search_plan.h"
#include "tasks/match/template/particle.h"
#include "volume/sink.h"

namespace voxmill::matching {

/// Lets the searches of one run go on on the CPU when a GPU that the user did not name fails.
struct CpuFallback {
  bool is_taken = false;
};

struct SearchInputs {
  VolumeReader tomogram;
  std::optional<VolumeReader> target_mask;
  Particle particle;
  std::vector<Rotation> rotations;
  bool float64 = false;
  double fill = 0;                            ///< Stands in for voxels that are not finite.
  std::shared_ptr<CpuFallback> cpu_fallback;  ///< If null, the failure of a GPU is an error.
};

struct SearchTotals {
  double sigma = 0;  ///< The root mean square of all scores.
  Index voxels = 0;  ///< Those that have a score.
  Index trials = 0;  ///< The rotations that differ.
};

/// An exhaustive search, a tile at a time.
class Search {
 public:
  /// Plans for boxes of at most `region`, by default the tomogram. Throws and names the least
  /// budget if the context's is too small.
  Search(const SearchInputs& inputs, Context& context, std::optional<Shape> region = {});
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;
  ~Search();

  /// The outputs of a tile.
  const Shape& tile() const { return plan_.tile.valid; }
  /// Of the rotations that differ, which are those that `run` counts.
  Index rotation_count() const { return std::ssize(distinct_); }
  /// Plans anew, for boxes of this shape.
  void plan_for(const Shape& region);
  Context& context() const { return context_; }
  /// For the progress display: the voxels times the rotations of all calls to come.
  void expect(double work) { expected_ = work; }

  /// The sinks get float32, in any boxes. They are neither begun nor finished.
  Trials run(const Box& box, Range rotations, Sink& scores, Sink& indices);
  /// Frees the tiles, and tells the user what there is to tell.
  void conclude();
  SearchTotals totals(const Trials& trials) const;

  std::string describe() const;
  Index peak_bytes() const;
  /// In seconds, from timing a few rotations.
  double estimate();

 private:
  class Tiles;
  struct Task;

  /// What all tiles add to.
  struct Tally {
    double done = 0;  ///< Voxels times rotations, searched or skipped.
    double trials = 0;
    Index float64_tiles = 0;
    bool has_extremes = false;
    double loading = 0;  ///< Seconds.
    double scoring = 0;
    double writing = 0;
  };

  void plan(Index device_budget);
  /// Returns the tiles that need double precision, and that were therefore left out.
  std::vector<Box> search(const Box& region, bool in_float64, Task& task);
  /// Gives up the GPUs for this `fault`, and plans for the CPU. Returns false if that is no option.
  bool fall_back(const Error& fault);
  /// Plans anew for less if a device turns out not to have the memory that it said.
  Tiles& tiles(bool in_float64);

  const SearchInputs& inputs_;
  Context& context_;
  Shape region_;
  std::vector<Index> distinct_;  ///< Of equal rotations only the first can win.
  std::vector<const Device*> devices_;
  std::vector<const Accelerator*> accelerators_;
  Index reading_bytes_ = 0;
  Index fixed_bytes_ = 0;
  SearchPlan plan_;
  /// For tiles whose contrast is too great for single precision.
  std::optional<SearchPlan> fallback_;
  std::unique_ptr<Tiles> tiles_;
  bool tiles_use_float64_ = false;
  double expected_ = 1;
  Tally tally_;
};

}  // namespace voxmill::matching
