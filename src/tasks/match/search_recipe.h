#pragma once

#include "tasks/match/state.h"

// The recipe of a search in parts. Its source and steps are the tomogram's, and its output is the
// call "match". A template, a mask or rotations that exist only in memory are saved in the search's
// staging folder, so that another process can finish it.

namespace voxmill::matching {

/// The arguments of `match`.
struct SearchArguments {
  Volume tomogram;
  Volume particle;
  MatchOptions options;
};

/// `staging` is the folder that `save_memory_inputs` will be given.
Recipe recipe_of_search(const SearchArguments& search, const Path& staging);
void save_memory_inputs(const SearchArguments& search, const Path& staging, const Context& context);

/// Opens the inputs again. Throws with the code "unknown_operation" for one that is not a file.
SearchArguments search_from(const Recipe& recipe);

}  // namespace voxmill::matching
