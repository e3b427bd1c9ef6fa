#include "output/tiff/tiff_output.h"

#include "base/error.h"
#include "engine/work.h"
#include "formats/tiff/writing/writer.h"
#include "pyramid/levels.h"
#include "recipe/option_tables.h"

namespace voxmill {
namespace {

constexpr Index usual_tiff_tile = 512;
/// Readers hold a tile as one array, whose size is a signed number of 32 bits for some.
constexpr Index most_tiff_tile_bytes = gibibyte;

void refuse_zarr_layout(WriteOptions options) {
  if (options.shards && options.shards->empty()) options.shards.reset();
  std::vector<std::string_view> given = given_layout(options);
  if (options.keep_levels) given.emplace_back("keep_levels");
  constexpr std::array taken{"levels", "factors", "method", "label", "chunks", "codec"};
  for (const std::string_view name : given) {
    if (std::ranges::count(taken, name) > 0) continue;
    fail(ErrorKind::invalid_argument,
         "`{}=` applies to OME-Zarr. TIFF takes `levels=`, `factors=`, `method=`, `chunks=` and "
         "`codec=`.",
         name);
  }
}

bool asks_for_pyramid(const WriteOptions& options) {
  return options.levels ? *options.levels != 1
                        : !options.factors.empty() || !options.method.empty();
}

/// Spreads a list as for OME-Zarr, but two values are always y and x, and one value is both.
template <class T>
std::array<T, rank> spread_over_plane(const Info& info, const std::vector<T>& values,
                                      std::string_view what) {
  if (values.size() > 2) return info.spread_all(values, what, {1, 1, 1, 1, 1});
  Info plane;
  plane.axes[axis_y].present = plane.axes[axis_x].present = true;
  std::array<T, rank> all = plane.spread(values, what, T{1});
  all[axis_z] = 1;
  return all;
}

Shape choose_tiff_tile(const Info& info, const WriteOptions& options, const Context& context) {
  if (options.chunks.empty()) return {1, 1, 1, usual_tiff_tile, usual_tiff_tile};
  const Shape given = spread_over_plane(info, options.chunks, "chunks");
  Shape tile = ones;
  for (const int axis : {axis_y, axis_x}) {
    // A side that covers the whole plane is as good as any longer one.
    const bool covers = given[axis] >= info.shape[axis];
    tile[axis] = covers ? round_up(std::min(given[axis], 2 * gibibyte), TiffStorage::tile_unit)
                        : given[axis];
    if (tile[axis] % TiffStorage::tile_unit != 0) {
      fail({ErrorKind::invalid_argument, "tile_not_for_tiff"},
           "the sides of TIFF's tiles are multiples of 16, and {} is none. Pass one such as "
           "`chunks={}`.",
           given[axis], round_up(given[axis], TiffStorage::tile_unit));
    }
  }
  if (given[axis_t] > 1 || given[axis_c] > 1 || given[axis_z] > 1) {
    context.note("flat_tiles", "a tile of TIFF lies in one plane, so the tiles are {} x {}.",
                 tile[axis_y], tile[axis_x]);
  }
  return tile;
}

TiffStorage choose_tiff_storage(const Info& info, const Target& target, const WriteOptions& options,
                                const Context& context) {
  TiffStorage storage{TiffCompression::parse(options.codec)};
  // Folders of planes are for programs such as ImageJ, which read no tiles.
  if (!options.chunks.empty() || asks_for_pyramid(options) ||
      (storage.compression.codec && target.planes.empty()))
    storage.tile = choose_tiff_tile(info, options, context);
  return storage;
}

double choose_tiff_factor(const Info& info, const WriteOptions& options) {
  if (options.factors.empty()) return 2;
  const auto factors = spread_over_plane(info, options.factors, "factors");
  const double factor = factors[axis_x];
  if (factors != std::array<double, rank>{1, 1, 1, factor, factor} ||
      factor != std::floor(factor)) {
    fail({ErrorKind::invalid_argument, "levels_not_for_tiff"},
         "the levels of OME-TIFF shrink by one whole factor along y and x, and keep all planes. "
         "Pass one such as `factors=2`, or write OME-Zarr.");
  }
  return factor;
}

/// Adds the coarser levels to `image`, and returns the pass that makes all, still without sinks.
Pass plan_tiff_levels(const Chain& volume, TiffImage& image, const WriteOptions& options,
                      const Context& context) {
  Pass pass{volume, {{volume.info().shape}}, {}, "writing"};
  if (!asks_for_pyramid(options)) return pass;
  // The rule sees one plane, so that it leaves z alone.
  Info plane = image.levels[0];
  plane.shape[axis_z] = 1;
  const LevelRule rule(
      plane, {options.levels, {choose_tiff_factor(plane, options)}, {}, options.method}, {});
  if (rule.method().zoom) {
    fail({ErrorKind::invalid_argument, "levels_not_for_tiff"},
         "the levels of OME-TIFF are made from whole blocks, and {} is a zoom. Pass `method=` with "
         "mean, mode, min, max, median or stride.",
         rule.method().name());
  }
  pass.method = rule.method().block;
  image.method = rule.method().name();
  while (const auto reduction = rule.next(plane, std::ssize(image.levels))) {
    plane = reduction->after(plane);
    Shape& shape = image.levels.emplace_back(plane).shape;
    shape[axis_z] = volume.info().shape[axis_z];
    pass.levels.push_back({shape, reduction->factors});
  }
  rule.note_missing_levels(std::ssize(image.levels), context);
  return pass;
}

std::string describe_tiff_levels(const TiffImage& image, const TiffStorage& storage) {
  std::string lines;
  for (std::size_t k = 0; k < image.levels.size() && !storage.is_raw(); ++k) {
    const Info& level = image.levels[k];
    const Shape segment = storage.segment_of(level);
    lines += labelled_line(
        fmt::format("level {}", k),
        fmt::format("{}, {}, {} {} x {}", level.format(level.shape), storage.compression.name,
                    storage.tile ? "tiles" : "strips", segment[axis_y], segment[axis_x]));
  }
  return lines;
}

/// Returns the plan's line on the files, and tells the user if each gets several planes.
std::string describe_plane_files(const Info& info, const PlaneNames& names,
                                 const Context& context) {
  Shape counts = ones;
  Shape last{};
  for (const int axis : names.axes()) {
    counts.at(axis) = info.shape.at(axis);
    last.at(axis) = info.shape.at(axis) - 1;
  }
  for (const int axis : {axis_t, axis_c, axis_z}) {
    if (counts.at(axis) == info.shape.at(axis)) continue;
    context.note("several_planes_in_file",
                 "each file holds all {0} planes along {1}. For a file of each, put {{{1}}} into "
                 "the name.",
                 info.shape.at(axis), axis_names[axis]);
  }
  return labelled_line("files", fmt::format("{}, from {} to {}", product(counts), names.name_of({}),
                                            names.name_of(last)));
}

}  // namespace

NewFile lay_out_tiff(const std::vector<Chain>& images, const Target& target,
                     const WriteOptions& options, const Context& context) {
  refuse_zarr_layout(options);
  NewFile file;
  TiffRequest request{.path = target.content(),
                      .storage = choose_tiff_storage(images[0].info(), target, options, context)};
  for (const Chain& volume : images) {
    TiffImage& image = request.images.emplace_back(TiffImage{{volume.info()}});
    Info& finest = image.levels[0];
    finest.label = finest.label || options.label;
    if (images.size() == 1) finest.name = target.stem;
    if (request.storage.tile && std::ranges::max(finest.shape) < 2 * gibibyte &&
        product(request.storage.segment_of(finest)) >
            most_tiff_tile_bytes / item_size(finest.dtype))
      fail(ErrorKind::invalid_argument, "a tile may have 1 GiB at most. Pass smaller `chunks=`.");
    file.passes.push_back(plan_tiff_levels(volume, image, options, context));
  }
  file.summary = describe_tiff_levels(request.images[0], request.storage);
  if (!target.planes.empty()) {
    file.summary +=
        describe_plane_files(images[0].info(), request.names.emplace(target.planes), context);
  }
  std::vector<Remark> notes;
  const auto sinks = make_tiff_sinks(std::move(request), notes);
  for (Remark& note : notes) context.tell(std::move(note));
  for (std::size_t i = 0; i < sinks.size(); ++i) {
    for (std::size_t k = 0; k < sinks[i].size(); ++k) file.passes[i].levels[k].sink = sinks[i][k];
  }
  return file;
}

}  // namespace voxmill
