#pragma once

#include "store/journal.h"
#include "tasks/match/search/maps.h"
#include "tasks/match/search/search.h"

namespace voxmill::matching {

/// Where a search keeps what it has done. Without a journal it is all in memory.
struct Checkpoint {
  Journal* journal = nullptr;
  Path folder;  ///< It holds the files that belong to the unfinished output.
  Index job_bytes = 0;
  int parts = 0;
};

/// Cuts a search into jobs, each of which is a tile with some of the rotations. `name` tells the
/// searches of one output apart.
class SearchJobs {
 public:
  SearchJobs(Search& search, const Shape& shape, const Checkpoint& checkpoint, std::string name);

  /// Does this run's jobs. Returns false for a part, which stops there.
  bool run();
  /// Merges the jobs' maps into the sinks, which it begins and finishes. A search without jobs runs
  /// here.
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
  Index rotations_per_job_ = 0;  ///< The last job of a tile may have fewer.
  Index jobs_per_tile_ = 0;      ///< It is 0 if the search is too short to be worth any jobs.
};

}  // namespace voxmill::matching
