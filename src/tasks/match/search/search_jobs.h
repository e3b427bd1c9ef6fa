#pragma once

#include "store/journal.h"
#include "tasks/match/search/maps.h"
#include "tasks/match/search/search.h"

namespace voxmill::matching {

/// Where a search keeps what it has done. Without a journal it is all in memory.
struct Checkpoint {
  Journal* journal = nullptr;
  Path folder;  ///< For files that go with the unfinished output.
  Index job_bytes = 0;
  int parts = 0;
};

/// All tiles and rotations of a search, as jobs: each a tile, with some of the rotations. `name`
/// tells the searches of one output apart.
class SearchJobs {
 public:
  SearchJobs(Search& search, const Shape& shape, const Checkpoint& checkpoint, std::string name);

  /// Does this run's jobs. Returns false for a part, which stops there.
  bool run();
  /// Begins the sinks, and finishes them.
  SearchTotals gather(const MapSinks& maps);

 private:
  Box box_of(Index tile) const;
  Path file_of(Index job) const;
  void merge(Index tile, const MapSinks& maps) const;

  Search& search_;
  Box all_;
  const Checkpoint& checkpoint_;
  std::string name_;
  Grid tiles_;
  Index each_ = 0;    ///< Rotations in a job.
  Index shares_ = 0;  ///< Jobs for each tile; 0 if the search is too short to be worth any.
};

}  // namespace voxmill::matching
