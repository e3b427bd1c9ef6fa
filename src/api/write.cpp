#include "api/state.h"
#include "api/target.h"
#include "base/error.h"
#include "engine/work.h"
#include "formats/mrc.h"
#include "formats/tiff.h"
#include "pyramid/new_image.h"
#include "statistics/gathering.h"
#include "store/staging.h"

namespace voxmill {
namespace {

void refuse_layout(const WriteOptions& options) {
  const std::array<std::pair<bool, std::string_view>, 9> given{{
      {!options.ome_version.empty(), "ome-version"},
      {options.levels.value_or(1) != 1, "levels"},
      {!options.factors.empty(), "factors"},
      {!options.method.empty(), "method"},
      {options.label, "label"},
      {!options.chunks.empty(), "chunks"},
      {options.shards && !options.shards->empty(), "shards"},
      {!options.codec.empty() && options.codec != "none", "codec"},
      {!options.separator.empty(), "separator"},
  }};
  for (const auto& [is_given, name] : given) {
    if (is_given) {
      fail(ErrorKind::invalid_argument,
           "--{} applies to OME-Zarr; this format has one level, uncompressed.", name);
    }
  }
}

Pass single_file_pass(Chain volume, const Target& target, const WriteOptions& options,
                      const Context& context) {
  refuse_layout(options);
  const bool mrc = target.format == OutputFormat::mrc;
  const std::string_view format = mrc ? "MRC" : "OME-TIFF";
  const DType given = volume.info().dtype;
  const auto dtype = mrc ? mrc_dtype_for(given) : ome_tiff_dtype_for(given);
  if (!dtype) {
    fail(ErrorKind::mismatch, "{} cannot hold {}. Choose a type for it, as with --dtype float32.",
         format, dtype_name(given));
  }
  if (*dtype != given) {
    context.note(fmt::format("{} is written as {}, which {} holds with the same values.",
                             dtype_name(given), dtype_name(*dtype), format));
    volume = volume.then(make_cast(volume.info(), *dtype));
  }
  const Path path = Staging::content_of(target.staging_folder());
  std::vector<std::string> notes;
  const SinkPtr sink =
      mrc ? make_mrc_sink(path, volume.info(), target.path.extension() == ".mrcs", notes)
          : make_ome_tiff_sink(path, volume.info(), target.stem, notes);
  for (const std::string& note : notes) context.note(note);
  return {volume, {{volume.info().shape, ones, sink}}, {}, "writing"};
}

}  // namespace

Report Volume::write(const std::filesystem::path& path, const WriteOptions& options,
                     const RunOptions& run) const {
  const Chain& volume = state_->chain;
  const Origin& origin = *state_->origin;
  const Info& info = volume.info();
  const Target target = Target::of(path);
  const std::string& name = target.path.native();
  Context context(run);

  const StorePtr store = open_folder_store(Staging::content_of(target.staging_folder()));
  std::string summary =
      labelled_line("output", fmt::format("{} {}, {}", info.format(info.shape),
                                          dtype_name(info.dtype), format_bytes(info.byte_count())));
  std::optional<zarr::Node> group;
  std::optional<Gathering> gathering;
  Pass pass = naming(name, [&] {
    if (product(info.shape) == 0)
      fail(ErrorKind::mismatch, "the volume is {}, and has no voxels to write.",
           info.format(info.shape));
    if (target.format != OutputFormat::ome_zarr)
      return single_file_pass(volume, target, options, context);
    NewImage image = lay_out_image(volume, store, options, target.stem,
                                   origin.path.filename().native(), context);
    group = std::move(image.group);
    summary += image.summary;
    SinkPtr& finest = image.pass.levels[0].sink;
    if (!options.label) finest = watched(finest, gathering.emplace(info, context).sinks());
    return std::move(image.pass);
  });
  target.check(options.overwrite, origin.files);
  Work work({std::move(pass)}, context, origin.path.empty() ? name : origin.path.native());
  if (!info.has_voxel_size)
    context.note(
        "the input states no voxel size, so it is 1 with no unit. To set it, pass --voxel-size and "
        "--unit.");
  for (const int axis : spatial_axes) {
    const bool others_have_one = !info.axes[axis_x].unit.empty() || !info.axes[axis_z].unit.empty();
    if (axis == axis_z && info.projections) continue;
    if (info.shape[axis] > 1 && info.axes[axis].unit.empty() && others_have_one) {
      context.note(
          fmt::format("the input states no voxel size for {}, so it is counted in voxels, with no "
                      "unit. To set it, pass --voxel-size.",
                      axis_names[axis]));
    }
  }
  if (!group && !info.angles().empty())
    context.note("only OME-Zarr keeps the angles of the projections.");
  if (origin.has_labels)
    context.note(
        "the input's labels are not converted with it. Each is an image that can be converted "
        "alone.");

  if (options.dry_run) return work.report(summary);

  Staging staging(target.staging_folder(),
                  Json::Object{{"task", "write"}, {"steps", volume.describe_steps()}});
  work.run();
  if (group && gathering) {
    add_display_settings(*group, info, gathering->windows());
    write_quantiles(group->attributes, gathering->quantiles());
  }
  if (group) zarr::write_node(*store, "", *group);
  work.sync(staging.content());
  target.check(options.overwrite, origin.files);  // the run may have taken hours
  staging.publish(staging.content(), target.path);
  return work.report(summary);
}

}  // namespace voxmill
