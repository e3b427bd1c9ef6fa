#include "tasks/match/template/templates.h"

#include "tasks/match/geometry.h"
#include "voxmill/voxmill.h"

namespace voxmill::matching {
namespace {

Template as_volumes(const MaskedPatch& made, const TemplateOptions& options,
                    const std::vector<Path>& files, const Context& context) {
  context.release_notes();
  return {made_from(patch_chain(made.density, options.voxel_size), files),
          made_from(patch_chain(made.mask, options.voxel_size), files)};
}

MaskedPatch from_model(const Path& path, const TemplateOptions& options, const Context& context) {
  const Model model = read_model(path, options.assembly, context.memory() - context.baseline());
  context.note("model_read", "{}", model.summary);
  return naming(path.native(), [&] { return template_of_model(model, options, context); });
}

}  // namespace

Chain patch_chain(const Patch& patch, std::optional<double> voxel_size) {
  const auto values =
      std::make_shared<std::vector<float>>(patch.values.begin(), patch.values.end());
  const ArrayView array{
      values->data(),
      DType::float32,
      {patch.shape.begin() + (patch.is_plane() ? axis_y : axis_z), patch.shape.end()}};
  const ArrayOptions geometry =
      voxel_size ? ArrayOptions{.scale = {*voxel_size}, .unit = "angstrom"} : ArrayOptions{};
  return chain_of(asvolume(array, geometry, values));
}

}  // namespace voxmill::matching

namespace voxmill {

using namespace matching;

Template make_template(const Volume& map, const TemplateOptions& options, const RunOptions& run) {
  check_template_options(options);
  const Context context(run);
  return as_volumes(template_of_map(reader_of(map, "the map"), options, context), options,
                    Volume::State::of(map).origin->files, context);
}

Template make_template(const std::filesystem::path& path, const TemplateOptions& options,
                       const RunOptions& run) {
  check_template_options(options);
  if (const auto& size = options.map_voxel_size)
    return make_template(open(path, {.voxel_size = {*size}, .unit = "angstrom"}), options, run);
  if (!looks_like_model(path)) return make_template(open(path), options, run);
  const Context context(run);
  return as_volumes(from_model(path, options, context), options, {path}, context);
}

Volume open_template(const std::filesystem::path& path, const Volume& tomogram) {
  if (!looks_like_model(path)) return open(path);
  const VolumeReader target = reader_of(tomogram, "the tomogram");
  const std::optional<double> size = target.voxel_size();
  if (!size) {
    naming(target.file(), [] {
      fail(ErrorKind::mismatch,
           "the tomogram states no voxel size, which an atomic model needs. Pass `voxel_size=`, in "
           "angstroms.");
    });
  }
  require_true_size(tomogram, "an atomic model needs");
  auto origin = std::make_shared<Origin>(Origin{path, {path}});
  const Context context({.note = [&](const Remark& note) { origin->notes.push_back(note); }});
  Chain made =
      patch_chain(from_model(path, {.voxel_size = size.value_or(1)}, context).density, size);
  context.warn(
      "bright_model",
      "a model's density is bright. If the particles are dark in the tomogram, pass `invert`.");
  context.release_notes();
  const Call source{std::string(model_source), {}, Json::Object{{"path", path.native()}}};
  return make_volume(std::move(made), origin, {source});
}

}  // namespace voxmill
