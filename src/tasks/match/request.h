#pragma once

#include "tasks/match/parameters.h"

// What the command and Python call to search and to refine. These functions open the files that a
// request names, and pass the doubts about them to `run.note`.

namespace voxmill {

Match run_search(const Volume& tomogram, const MatchRequest& request, const RunOptions& run);

/// Searches each tomogram into its own folder within the request's output; see `match_all`.
std::vector<Match> run_searches(const std::vector<Volume>& tomograms, const MatchRequest& request,
                                const RunOptions& run);

/// Joins the plans of the searches, each under its tomogram's name, and sums the bytes of the maps.
Report combined_report(const std::vector<Match>& searches);

std::vector<Pick> run_refinement(const Volume& tomogram, const MatchRequest& request,
                                 const std::vector<Pick>& picks, const RunOptions& run);

/// Completes a search, or a batch of them, from the recipe that its parts have left.
Report finish_search(const Recipe& recipe, const RunOptions& run);

}  // namespace voxmill
