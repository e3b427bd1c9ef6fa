// From a search's arguments to its setup, and from its record to that again.

#include "output/input_stamps.h"
#include "tasks/match/geometry.h"
#include "tasks/match/picks/tomogram_names.h"
#include "voxmill/voxmill.h"

namespace voxmill::matching {
namespace {

std::optional<VolumeReader> optional_reader(const std::optional<Volume>& volume,
                                            std::string_view role) {
  return volume ? std::optional(reader_of(*volume, role)) : std::nullopt;
}

/// Null unless opening a file gives this volume.
Json describe_file(const Volume& volume) {
  const Volume::State& state = Volume::State::of(volume);
  if (state.origin->path.empty() || !state.chain.steps().empty()) return {};
  const OpenOptions& options = state.origin->options;
  const std::string path = full_name(state.origin->path);
  Json file = Json::Object{{"path", valid_utf8(path)},
                           {"stamp", fingerprint(state)["files"]},
                           {"level", options.level},
                           {"axes", options.axes},
                           {"voxel_size", Json::list(options.voxel_size)},
                           {"unit", options.unit}};
  // JSON's text is UTF-8, and a path need not be.
  for (const char byte : valid_utf8(path) == path ? std::string() : path)
    file.member("path_bytes").push_back(Index{static_cast<unsigned char>(byte)});
  return file;
}

Path path_in(const Json& file) {
  if (file["path_bytes"].is_null()) return file["path"].string("path");
  std::string path;
  for (const Index byte : file["path_bytes"].integers("path_bytes"))
    path += static_cast<char>(byte);
  return path;
}

OpenOptions options_in(const Json& file) {
  return {static_cast<int>(file["level"].integer("level")), file["axes"].string("axes"),
          file["voxel_size"].reals("voxel_size"), file["unit"].string("unit")};
}

Volume unchanged(Volume volume, const Json& file) {
  if (fingerprint(Volume::State::of(volume))["files"] != file["stamp"]) {
    fail(ErrorKind::mismatch,
         "{} has changed since the search. To use it all the same, run voxmill refine.",
         Volume::State::of(volume).name());
  }
  return volume;
}

Volume open_file(const Json& file) {
  return unchanged(open(path_in(file), options_in(file)), file);
}

/// "TS_01" of "TS_01.mrc.gz" and of "TS_01.ome.zarr".
std::string stem_of_tomogram(const Path& file) {
  Path name =
      std::filesystem::absolute(file.empty() ? "tomogram" : file).lexically_normal().filename();
  for (const std::string_view ending : {".gz", "", ".ome"}) {
    if (ending.empty() || to_lower(name.extension().native()) == ending) name = name.stem();
  }
  return valid_utf8(name.native());
}

}  // namespace

SearchSetup make_setup(const Volume& tomogram, const Volume& particle, const MatchOptions& options,
                       const Context& context) {
  const Score score = parse_score(options.score);
  const VolumeReader target = reader_of(tomogram, "the tomogram");
  const std::optional<VolumeReader> target_mask =
      optional_reader(options.target_mask, "the target mask");
  if (target_mask && target_mask->shape() != target.shape()) {
    naming(target_mask->file(), [&] {
      fail(ErrorKind::mismatch,
           "the target mask is {}, but the tomogram is {}. They must have one shape.",
           target_mask->info().format(target_mask->shape()), target.info().format(target.shape()));
    });
  }
  Filters filters = Filters::resolve(options.filters, target, context);
  if (filters.needs_lengths()) require_true_size(tomogram, "the filters need");
  MaskedPatch loaded = load_template(target, template_reader(tomogram, particle, context),
                                     optional_reader(options.mask, "the mask"), score, context);
  if (options.invert) loaded = loaded.inverted();
  if (options.mirror) loaded = loaded.mirrored();
  return {
      target, target_mask,   std::move(loaded), std::move(filters), target.voxel_size().value_or(1),
      score,  options.order, options.float64};
}

Json describe_inputs(const Volume& tomogram, const Volume& particle, const MatchOptions& options,
                     const Filters& filters) {
  Json inputs =
      Json::Object{{"tomogram", describe_file(tomogram)}, {"template", describe_file(particle)}};
  if (options.mask) inputs.member("mask") = describe_file(*options.mask);
  for (const auto& [role, file] : inputs.object("")) {
    if (file.is_null()) return {};
  }
  inputs.member("order") = options.order;
  inputs.member("invert") = options.invert;
  inputs.member("mirror") = options.mirror;
  inputs.member("filters") = filters.to_json();
  return inputs;
}

std::vector<Path> recorded_files(const Json& inputs) {
  std::vector<Path> files;
  for (const std::string_view role : {"tomogram", "template", "mask"}) {
    if (inputs[role]["path"].is_string()) files.push_back(path_in(inputs[role]));
  }
  return files;
}

}  // namespace voxmill::matching

namespace voxmill {

using namespace matching;

std::string tomogram_stem(const Volume& tomogram) {
  const auto level = level_by_path(tomogram);
  return stem_of_tomogram(level ? level->image : Volume::State::of(tomogram).origin->path);
}

std::string tomogram_name(const Volume& tomogram) {
  return series_name(tomogram_stem(tomogram));
}

std::shared_ptr<const SearchSetup> Match::State::setup(const Context& context) const {
  if (live) return live;
  return naming((folder / record_file).native(), [&] {
    const Json& inputs = record.inputs;
    if (inputs.is_null())
      fail(ErrorKind::mismatch,
           "it does not name the files that were searched, as when the tomogram, the template or "
           "the mask was in memory or had steps. Use voxmill refine or vm.refine on unrefined "
           "picks; or write all three to files, and search those.");
    const Volume tomogram = open_file(inputs["tomogram"]);
    const Json& file = inputs["template"];
    const OpenOptions given = options_in(file);
    const bool plain =
        given.level == 0 && given.axes.empty() && given.voxel_size.empty() && given.unit.empty();
    const Volume particle =
        plain ? unchanged(open_template(path_in(file), tomogram), file) : open_file(file);
    MatchOptions options{.order = static_cast<int>(inputs["order"].integer("order")),
                         .invert = inputs["invert"].is_true(),
                         .mirror = inputs["mirror"].is_true()};
    if (!inputs["mask"].is_null()) options.mask = open_file(inputs["mask"]);
    SearchSetup again =
        make_setup(tomogram, particle, options, quiet_context(context, context.memory()));
    if (again.tomogram.shape() != record.shape)
      fail(ErrorKind::mismatch, "{} no longer has the shape that was searched.",
           again.tomogram.file());
    again.filters = Filters::from_json(inputs["filters"]);
    return std::make_shared<const SearchSetup>(std::move(again));
  });
}

}  // namespace voxmill
