#include "tasks/match/geometry.h"

#include "base/fingerprint.h"
#include "formats/ome_zarr/multiscale.h"
#include "formats/open.h"
#include "store/zip.h"

namespace voxmill::matching {
namespace {

/// A template with fewer voxels along its longest side shows no particle.
constexpr double least_template_side = 8;

}  // namespace

std::optional<ImageLevel> level_by_path(const Volume& volume) {
  const Origin& origin = *Volume::State::of(volume).origin;
  if (origin.zarr_folder.empty() || !origin.image_folder.empty()) return std::nullopt;
  const Path& array = origin.zarr_folder;
  const Path own = is_url(array) ? array : std::filesystem::absolute(array).lexically_normal();
  try {
    const auto parent = zarr::read_node(*open_store(own.parent_path()), "");
    const auto multiscale = parent ? parse_multiscale(*parent) : std::nullopt;
    for (int level = 0; multiscale && level < std::ssize(multiscale->datasets); ++level) {
      if (multiscale->datasets[level].path == own.filename().native())
        return ImageLevel{own.parent_path(), level};
    }
    return std::nullopt;
  } catch (const Error&) {
    // Opening the array has then ignored the image's geometry too, so it counts as a plain array.
    return std::nullopt;
  }
}

Info stored_info(const Volume& volume) {
  const Volume::State& state = Volume::State::of(volume);
  const Origin& origin = *state.origin;
  const auto [image, level] =
      level_by_path(volume).value_or(ImageLevel{origin.path, origin.options.level});
  if (level == 0 || image.empty()) return state.chain.source_info();
  OpenOptions options = origin.options;
  options.level = level;
  return open_input(image, options).levels.at(0).value_or(state.chain.source_info());
}

PickFrame frame_of(const Volume& volume) {
  return PickFrame::between(stored_info(volume), chain_of(volume).info());
}

bool has_placeholder_size(const Volume& volume) {
  const Origin& origin = *Volume::State::of(volume).origin;
  if (origin.path.empty() || !origin.options.voxel_size.empty()) return false;
  const Axis x = stored_info(volume).axes[axis_x];
  return x.unit == "angstrom" && std::abs(x.scale - 1) < 1e-6;
}

void require_true_size(const Volume& tomogram, std::string_view user) {
  if (!has_placeholder_size(tomogram)) return;
  fail({ErrorKind::mismatch, "placeholder_voxel_size"},
       "{}: it says that its voxels are 1 angstrom, as files do whose size was never set, and {} "
       "the true size. Pass `voxel_size=`, in angstroms, even if that is 1.",
       Volume::State::of(tomogram).name(), user);
}

VolumeReader template_reader(const Volume& tomogram, const Volume& particle,
                             const Context& context) {
  VolumeReader given = reader_of(particle, "the template");
  const std::optional<double> wanted = reader_of(tomogram, "the tomogram").voxel_size();
  const std::optional<double> own = given.voxel_size();
  if (!wanted || !own) return given;
  if (!has_placeholder_size(particle)) {
    if (*own > 2 * *wanted)
      require_true_size(tomogram, fmt::format("a template of {:.5g} angstroms needs", *own));
    return given;
  }
  if (*wanted < 2 * *own) return given;
  // A map may truly have 1 angstrom, but then it is large enough to hold a particle.
  const double side = static_cast<double>(std::ranges::max(given.shape())) * *own / *wanted;
  const bool size_was_given = !Volume::State::of(tomogram).origin->options.voxel_size.empty();
  if (size_was_given && side < least_template_side && given.volume().is_as_stored()) {
    context.warn(
        "template_size_assumed",
        "{} says that its voxels are 1 angstrom, which is too small for a particle. It is taken to "
        "have the tomogram's voxel size, {:.6g} angstroms.",
        given.file(), *wanted);
    Info info = given.info();
    for (const int axis : spatial_axes) info.axes[axis].scale = *wanted;
    return {Chain(given.volume().shared_source(), info), given.file(), "the template"};
  }
  const std::string remedy =
      phrase("write a copy that has its true size, with `convert voxel_size=SIZE`");
  if (side < least_template_side)
    fail({ErrorKind::mismatch, "placeholder_voxel_size"},
         "{}: it says that its voxels are 1 angstrom, as files do whose size was never set, so the "
         "template is only {:.2g} of the tomogram's voxels across. To use it, {}.",
         given.file(), side, remedy);
  if (size_was_given)
    context.warn(
        "template_size_doubtful",
        "{} says that its voxels are 1 angstrom, and is resampled to {:.0f} voxels across. If its "
        "size was never set, {}.",
        given.file(), side, remedy);
  return given;
}

}  // namespace voxmill::matching
