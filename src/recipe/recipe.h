#pragma once

#include "recipe/parameter.h"

namespace voxmill {

/// One call of a recipe: opening a source, an operation, or writing an output.
struct Call {
  std::string name;
  Json arguments;      ///< All that decides which voxels come out, by the parameters' names.
  Json circumstances;  ///< The paths, and the other parameters that are marked as circumstances.

  /// Records the values that the parameters have now.
  static Call of(std::string name, const Parameters& parameters);
  /// Gives the parameters the recorded values.
  void restore(const Parameters& parameters) const;
};

/// A computation in plain values. It is what a pickle holds and Dask sends, what `finish` runs, and
/// what an interrupted run is recognised by.
struct Recipe {
  static constexpr int version = 1;

  Call source;  ///< It has no name if the voxels came about in a way that no recipe can repeat.
  std::vector<Call> steps;
  Call output;  ///< It has no name in the recipe of a volume.

  Json to_json() const;
  /// Throws for a document of a later version.
  static Recipe from_json(const Json& document);
  /// The same without the circumstances, for comparing runs and for an image's metadata.
  Json essence() const;

  /// JSON text. Names of files need not be UTF-8, so its strings escape such bytes as URLs do.
  std::string to_text() const;
  static Recipe from_text(std::string_view text);
};

/// Records a call with a struct of options, and with the path that it reads or writes.
template <class Options>
Call call_with(std::string name, Options options, const std::filesystem::path& path = {}) {
  Call call = Call::of(std::move(name), parameters_of(options));
  if (!path.empty()) call.circumstances.member("path") = path.native();
  return call;
}

/// The struct of options that `call_with` has recorded.
template <class Options>
Options options_of(Call call) {
  Options options;
  call.circumstances.erase("path");
  call.restore(parameters_of(options));
  return options;
}

inline std::filesystem::path path_of(const Call& call) {
  return call.circumstances["path"].string_or("");
}

/// If `run` is for a part, gives that the recipe to keep with the unfinished output, together with
/// the working directory and the resources, which `finish` takes up again.
RunOptions keeping_recipe(RunOptions run, Recipe recipe);

}  // namespace voxmill
