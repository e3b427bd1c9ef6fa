#include "shared_flags.h"

#include <fmt/format.h>

#include "values.h"

namespace voxmill::cli {
namespace {

bool writes_labels(const std::filesystem::path& output, const WriteOptions& layout) {
  const auto path = output.has_filename() ? output : output.parent_path();
  return layout.label || (path.parent_path().filename() == "labels" && !path.has_extension());
}

}  // namespace

void add_input_flags(Command& command, OpenOptions& options) {
  command.add("Input",
              {
                  {"--level", "K", "Pyramid level to read (default 0)", count_in(options.level, 0)},
                  {"--axes", "tzyx", "What the file's axes are, in the order that it stores them",
                   store_in(options.axes)},
                  {"--voxel-size", "Z,Y,X",
                   "In place of the file's. T,Z,Y,X sets the time step too, in seconds",
                   [&](Text text) { options.voxel_size = parse_reals(text); }},
                  {"--unit", "UNIT", "Of the voxel size: micrometer, nanometer, angstrom, ...",
                   store_in(options.unit)},
              });
}

void add_layout_flags(Command& command, WriteOptions& options) {
  const auto take_shards = [&](Text text) {
    if (text != "auto")
      options.shards = text == "none" ? std::vector<std::int64_t>() : parse_integers(text);
  };
  command.add(
      "Layout of OME-Zarr",
      {
          {"--ome-version", "V", "0.5 (default) or 0.4", store_in(options.ome_version)},
          {"--levels", "N", "Level 0 counts (default: down to a side of 256)",
           count_in(options.levels, 1)},
          {"--factors", "Z,Y,X",
           "Between levels, fractional too (default auto: halve the finest axes)",
           [&](Text text) {
             if (text != "auto") options.fractional_factors = parse_reals(text);
           }},
          {"--shapes", "Z,Y,X/...", shapes_help,
           [&](Text text) { options.shapes = parse_shapes(text); }},
          {"--paths", "A,B,...", "Of all levels (default 0,1,...)",
           [&](Text text) { options.paths = parse_names(text); }},
          {"--method", "M", method_help, store_in(options.method)},
          {"--label", "", "The voxels are labels", set(options.label)},
          {"--chunks", "Z,Y,X", "Default: 64,64,64 for volumes, 512,512 for planes",
           [&](Text text) { options.chunks = parse_integers(text); }},
          {"--shards", "Z,Y,X", "Or none (default auto: some hundreds of chunks)", take_shards},
          {"--codec", "C", "blosc-zstd[:LEVEL] (default), blosc-lz4, zstd[:LEVEL], gzip or none",
           store_in(options.codec)},
          {"--separator", "S", "Of chunk keys: / (default) or .", store_in(options.separator)},
          {"--fill-value", "V", "Of chunks that are not stored (default 0)",
           real_in(options.fill_value)},
          {"--attributes", "JSON", "An object, whose members the image's group gets",
           store_in(options.attributes)},
      });
  command.add("Running",
              {{"--overwrite", "", "Replace an output that exists", set(options.overwrite)}});
}

void StepFlags::add_to(Command& command) {
  const auto take_resample = [this](Text text) {
    resample_.emplace().voxel_size =
        text == "isotropic" ? std::vector<double>() : parse_reals(text);
  };
  command.add(
      "Steps, in the order that they apply",
      {
          {"--crop", "z=A:B,...", "Keep these ranges of voxels; B is left out",
           [this](Text text) { crop_ = parse_crop(text); }},
          {"--normalize", "QLO,QHI",
           "Map these quantiles, such as 0.001,0.999, to 0 and 1. Channels are pooled",
           [this](Text text) { normalize_.quantiles = parse_quantiles(text); }},
          {"--limits", "LO,HI", "Or map these values to 0 and 1",
           [this](Text text) { normalize_.limits = parse_pair(text); }},
          {"--gamma", "G", "Raise the normalised values to this power", real_in(normalize_.gamma)},
          {"--bin", "Z,Y,X", "Average blocks of this many voxels",
           [this](Text text) { bin_ = parse_integers(text); }},
          {"--resample", "Z,Y,X", "To this voxel size, or isotropic", take_resample},
          {"--dtype", "T", "Cast; rounds and saturates. Normalised values fill an unsigned type",
           [this](Text text) { dtype_ = parse_dtype(text); }},
      });
}

NormalizeOptions StepFlags::with_limits(const Volume& volume, const RunOptions& run) const {
  NormalizeOptions options = normalize_;
  options.quantiles.reset();
  options.limits = {0, 1};
  volume.normalize(options);  // refuses a bad gamma before a pass that may take long
  const auto [low, high] = volume.limits(normalize_.quantiles.value_or(std::pair(0.0, 1.0)), run);
  if (tells_limits_ && run.note && low < high)
    run.note(fmt::format("normalising as with --limits {},{}.", low, high));
  options.limits = {low, high};
  return options;
}

Volume StepFlags::apply(Volume volume, const RunOptions& run) const {
  volume = volume.crop(crop_);
  if (normalize_.limits || needs_quantiles()) {
    if (labels_) throw Error(ErrorKind::invalid_argument, "labels cannot be normalised.");
    volume = volume.normalize(normalize_.limits ? normalize_ : with_limits(volume, run), run);
  }
  if (!bin_.empty()) volume = volume.bin(bin_, labels_ ? "mode" : "");
  if (resample_) volume = volume.resample({resample_->voxel_size, {}, labels_ ? "nearest" : ""});
  if (dtype_) volume = volume.astype(*dtype_);
  return volume;
}

Volume StepFlags::rehearse(const Volume& volume) const {
  StepFlags given = *this;
  if (!normalize_.limits && needs_quantiles()) {
    given.normalize_.limits = {0, 1};
    given.normalize_.quantiles.reset();
  }
  return given.apply(volume, {});
}

Report rehearse(const Volume& input, StepFlags steps, const std::string& output,
                WriteOptions layout, RunOptions run) {
  if (writes_labels(output, layout)) steps.treat_as_labels();
  if (!std::exchange(layout.dry_run, true)) run.note = run.warning = nullptr;
  Report report = steps.rehearse(input).write(output, layout, run);
  if (steps.needs_quantiles())
    report.plan += "quantiles    unless they are stored, the input is first read for them\n";
  return report;
}

Report convert(const Volume& input, StepFlags steps, const std::string& output,
               const WriteOptions& layout, const RunOptions& run) {
  if (layout.dry_run) return rehearse(input, steps, output, layout, run);
  if (steps.needs_quantiles()) rehearse(input, steps, output, layout, run);
  if (writes_labels(output, layout)) steps.treat_as_labels();
  return steps.apply(input, run).write(output, layout, run);
}

}  // namespace voxmill::cli
