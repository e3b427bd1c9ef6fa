#include "pyramid/new_image.h"

#include "base/error.h"
#include "engine/work.h"
#include "formats/multiscale.h"
#include "formats/projections.h"
#include "pyramid/levels.h"
#include "zarr/new_array.h"

namespace voxmill {
namespace {

Shape choose_chunk(const Info& info, const WriteOptions& options) {
  if (!options.chunks.empty()) return info.spread(options.chunks, "chunks", Index{1});
  return info.shape[axis_z] > 1 ? Shape{1, 1, 64, 64, 64} : Shape{1, 1, 1, 512, 512};
}

/// Doubles x, y and z in turn.
Shape automatic_shard(const Info& info, const Shape& chunk) {
  constexpr Index enough_chunks = 256;
  const Shape all = Grid{chunk}.cells(Box::of(info.shape)).shape();
  Index bytes = intersect(Box::of(chunk), Box::of(info.shape)).size() * item_size(info.dtype);
  Shape count = ones;
  for (Shape before{}; std::exchange(before, count) != count;) {
    for (int axis = axis_x; axis >= axis_z; --axis) {
      if (count[axis] < all[axis] && product(count) < enough_chunks && 2 * bytes <= gibibyte) {
        count[axis] *= 2;
        bytes *= 2;
      }
    }
  }
  for (int axis = 0; axis < rank; ++axis) count[axis] *= chunk[axis];
  return count;
}

std::vector<Index> choose_shard(const Info& info, const Shape& chunk, const WriteOptions& options,
                                int format) {
  if (!options.shards)
    return format == 3 ? info.present(automatic_shard(info, chunk)) : std::vector<Index>();
  if (options.shards->empty()) return {};
  if (format == 2) {
    fail(ErrorKind::invalid_argument,
         "OME-Zarr 0.4 has no shards. Leave them out, or write version 0.5.");
  }
  const Shape shard = info.spread(*options.shards, "shards", Index{1});
  for (const int axis : info.present_axes()) {
    if (shard[axis] % chunk[axis] != 0) {
      fail(ErrorKind::invalid_argument, "a shard of {} is not a whole number of chunks of {}.",
           info.format(shard), info.format(chunk));
    }
  }
  return info.present(shard);
}

zarr::ArrayOptions choose_storage(const Info& info, const WriteOptions& options,
                                  std::string_view version) {
  if (version != "0.5" && version != "0.4") {
    fail(ErrorKind::invalid_argument, "OME-Zarr version '{}' is not written. Choose 0.5 or 0.4.",
         version);
  }
  if (!options.separator.empty() && options.separator != "/" && options.separator != ".") {
    fail(ErrorKind::invalid_argument, "the separator must be '/' or '.', not '{}'.",
         options.separator);
  }
  const int format = version == "0.5" ? 3 : 2;
  const Shape chunk = choose_chunk(info, options);
  zarr::ArrayOptions storage{.format = format,
                             .dtype = info.dtype,
                             .chunk = info.present(chunk),
                             .shard = choose_shard(info, chunk, options, format),
                             .compression = zarr::Compression::parse(options.codec),
                             .separator = options.separator == "." ? '.' : '/'};
  for (const char letter : info.letters()) storage.dimension_names.emplace_back(1, letter);
  return storage;
}

void check_image(const Info& info) {
  if (std::ranges::count_if(spatial_axes, [&](int axis) { return info.axes[axis].present; }) < 2) {
    fail(ErrorKind::mismatch, "OME-Zarr needs two spatial axes, but the volume's axes are '{}'.",
         info.letters());
  }
  if (info.label && !is_integer(info.dtype)) {
    fail(ErrorKind::mismatch, "labels must be integers, not {}. Cast them, as with --dtype uint32.",
         dtype_name(info.dtype));
  }
}

}  // namespace

NewImage lay_out_image(const Chain& volume, const StorePtr& store, const WriteOptions& options,
                       std::string_view name, std::string_view input, const Context& context) {
  Info finest = volume.info();
  finest.label = finest.label || options.label;
  check_image(finest);
  const std::string version = options.ome_version.empty() ? "0.5" : options.ome_version;
  zarr::ArrayOptions storage = choose_storage(finest, options, version);
  const LevelRule rule(finest, options.factors, options.levels);
  NewImage image{{volume, {}, choose_method(finest, options.method, BlockMethod::mean), "writing"}};

  std::vector<Dimension> dimensions;
  for (const char letter : finest.letters()) dimensions.push_back({letter});
  std::vector<Info> levels{finest};
  for (Shape factors = ones;;) {
    const Info& level = levels.back();
    const std::string path = fmt::to_string(levels.size() - 1);
    storage.shape = level.present(level.shape);
    zarr::Array array = zarr::parse_array(store, path, zarr::make_array_node(storage));
    image.summary += labelled_line("level " + path, fmt::format("{}, {}", level.format(level.shape),
                                                                array.describe_storage()));
    image.pass.levels.push_back(
        {level.shape, factors,
         permuted(zarr::make_sink(std::move(array)), canonical_order(dimensions))});
    if (!rule.wants_more(level, std::ssize(levels))) break;
    factors = rule.factors_after(level);
    levels.push_back(reduced(level, factors, image.pass.method == BlockMethod::stride));
  }
  rule.explain(std::ssize(levels), context);

  Json provenance = pyramid_provenance();
  if (!input.empty()) provenance.member("input") = input;
  provenance.member("steps") = volume.describe_steps();
  image.group = make_image_group(version, levels, name, method_name(image.pass.method), provenance);
  write_angles(image.group.attributes, finest);
  return image;
}

}  // namespace voxmill
