#include "tasks/match/search_recipe.h"

#include "ops/table.h"
#include "store/journal.h"
#include "tasks/match/parameters.h"
#include "voxmill/voxmill.h"

namespace voxmill::matching {
namespace {

Path saved_file(const Path& staging, std::string_view role) {
  return full_name(staging) / fmt::format("{}.float64", role);
}

bool is_from_file(const Volume& volume) {
  const std::string& source = Volume::State::of(volume).recipe.source.name;
  return source == "open" || source == model_source;
}

/// The recipe of a small input, or of its saved copy if it is not from a file.
Json recipe_of_input(const Volume& volume, const Path& saved, std::optional<double> voxel_size) {
  if (is_from_file(volume)) return Volume::State::of(volume).recipe.to_json();
  Call source{"saved", Json::Object{{"shape", Json::list(chain_of(volume).info().shape)}}};
  if (voxel_size) source.arguments.member("voxel_size") = *voxel_size;
  source.circumstances.member("path") = saved.native();
  return Recipe{std::move(source)}.to_json();
}

template <class T>
void save_values(const Path& path, const std::vector<T>& values) {
  write_once(path, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
}

template <class T>
std::vector<T> load_values(const Path& path) {
  if (!is_present(path))
    fail({ErrorKind::not_found, "missing_parts"},
         "{}: it is missing. Run the parts again, and then finish.", path.native());
  const File file = File::open(path);
  std::vector<T> values(file.size() / sizeof(T));
  file.read(0, std::as_writable_bytes(std::span(values)));
  return values;
}

Volume load_saved_volume(const Call& source) {
  const auto values = std::make_shared<std::vector<double>>(load_values<double>(path_of(source)));
  const std::vector<Index> shape = source.arguments["shape"].integers("a saved volume's shape");
  double voxels = 1;
  for (const Index length : shape) voxels *= static_cast<double>(length);
  if (shape.size() != rank || voxels != static_cast<double>(values->size()))
    fail(ErrorKind::corrupt, "{}: it does not have the size that the parts saved.",
         path_of(source).native());
  ArrayOptions geometry;
  if (const Json& size = source.arguments["voxel_size"]; !size.is_null())
    geometry = {.scale = {size.real("a voxel size")}, .unit = "angstrom"};
  const int first_axis = shape[axis_z] == 1 ? axis_y : axis_z;
  return asvolume({values->data(), DType::float64, {shape.begin() + first_axis, shape.end()}},
                  geometry, values);
}

/// An atomic model needs the tomogram, at whose voxel size it is drawn.
Volume input_from(const Recipe& recipe, const Volume* tomogram = nullptr) {
  const Call& source = recipe.source;
  if (source.name == "saved") return load_saved_volume(source);
  if (source.name == model_source && tomogram != nullptr)
    return with_steps(open_template(path_of(source), *tomogram), recipe.steps);
  if (source.name != "open")
    fail({ErrorKind::unsupported, "unknown_operation"}, "an input of the search is not a file.");
  return with_steps(open(path_of(source), options_of<OpenOptions>(source)), recipe.steps);
}

}  // namespace

Recipe recipe_of_search(const SearchArguments& search, const Path& staging) {
  const auto& [tomogram, particle, options] = search;
  Recipe recipe = Volume::State::of(tomogram).recipe;
  recipe.output = call_with("match", options, options.output);
  Json& inputs = recipe.output.circumstances.member("inputs");
  inputs.member("template") = recipe_of_input(particle, saved_file(staging, "template"),
                                              reader_of(particle, "the template").voxel_size());
  if (options.mask)
    inputs.member("mask") = recipe_of_input(*options.mask, saved_file(staging, "mask"), {});
  if (options.target_mask)
    inputs.member("target_mask") = Volume::State::of(*options.target_mask).recipe.to_json();
  if (!options.rotations.empty())
    inputs.member("rotations") = saved_file(staging, "rotations").native();
  return recipe;
}

void save_memory_inputs(const SearchArguments& search, const Path& staging,
                        const Context& context) {
  const auto save = [&](const Volume& volume, std::string_view role) {
    if (const Path path = saved_file(staging, role); !is_from_file(volume) && !is_present(path))
      save_values(path, read_patch(reader_of(volume, role), role, context).values);
  };
  const MatchOptions& options = search.options;
  save(search.particle, "template");
  if (options.mask) save(*options.mask, "mask");
  if (!options.rotations.empty()) save_values(saved_file(staging, "rotations"), options.rotations);
}

SearchArguments search_from(const Recipe& recipe) {
  Call call = recipe.output;
  const Json inputs = call.circumstances["inputs"];
  for (const std::string_view key : {"inputs", "batch", "run"}) call.circumstances.erase(key);
  const Volume tomogram = input_from(recipe);
  const auto input = [&](std::string_view role) {
    return input_from(Recipe::from_json(inputs[role]), &tomogram);
  };
  auto options = options_of<MatchOptions>(call);
  if (!inputs["mask"].is_null()) options.mask = input("mask");
  if (!inputs["target_mask"].is_null()) options.target_mask = input("target_mask");
  if (!inputs["rotations"].is_null())
    options.rotations = load_values<Rotation>(inputs["rotations"].string("the rotations"));
  return {tomogram, input("template"), std::move(options)};
}

}  // namespace voxmill::matching
