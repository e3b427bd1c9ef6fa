#include "formats/frames/fits_format.h"

#include "base/error.h"
#include "formats/choices.h"
#include "formats/frames/file_axes.h"
#include "formats/frames/fits_file.h"
#include "formats/series.h"
#include "volume/raw.h"

namespace voxmill {
namespace {

/// The library keeps buffers of this size for an open file.
constexpr Index open_fits_bytes = 256 * kibibyte;

/// One image of each file. They are alike, and their planes are in C order over the first three
/// axes.
struct FitsStack {
  std::vector<Path> files;
  std::vector<FitsImage> images;
  Shape shape = ones;
};

void flip_signs(const View& voxels) {
  with_item_size(item_size(voxels.dtype), [&](auto size) {
    for_each_run(voxels, voxels, [&](std::byte* run, const std::byte*, Index count) {
      for (Index i = 0; i < count; ++i) run[i * size + size - 1] ^= std::byte{0x80};
    });
  });
}

class FitsReader final : public Reader {
 public:
  FitsReader(const FitsStack& stack, Index band) : stack_(stack), band_(band) {}

  void read(const View& out, Worker& worker) override {
    const Shape plane{1, 1, 1, stack_.shape[axis_y], stack_.shape[axis_x]};
    const Grid planes{plane};
    const Box all = planes.cells(Box::of(stack_.shape));
    const Index per_file = all.size() / std::ssize(stack_.files);
    for_each_position(planes.cells(out.box), [&](const Shape& index) {
      const Box box = intersect(planes.box(index), out.box);
      const View part = out.sub(box).moved_to({0, 0, 0, box.begin[axis_y], box.begin[axis_x]});
      const Index number = all.offset(index);
      if (open_ != number / per_file) {
        open_ = number / per_file;
        plain_.reset();
        library_.reset();
      }
      const FitsImage& image = stack_.images[open_];
      if (image.raw_offset < 0) return decode(image, number % per_file, part, worker);
      if (!plain_) plain_ = std::make_unique<File>(File::open(stack_.files[open_]));
      const Index offset =
          image.raw_offset + number % per_file * product(plane) * item_size(image.dtype);
      read_raw([this](Index at, Bytes bytes) { plain_->read(at, bytes); }, {offset, plane, true},
               part, worker);
      if (image.has_flipped_sign) flip_signs(part);
    });
  }

 private:
  /// Lets the library scale or decompress the rows, a band at a time.
  void decode(const FitsImage& image, Index plane, const View& out, Worker& worker) {
    if (!library_) library_ = std::make_unique<FitsFile>(stack_.files[open_]);
    for (Index y = out.box.begin[axis_y]; y < out.box.end[axis_y]; y += band_) {
      const Box part = out.box.with(axis_y, {y, std::min(y + band_, out.box.end[axis_y])});
      Scratch::Frame frame(worker.scratch);
      const View rows = frame.take(out.dtype, part.with(axis_x, {0, stack_.shape[axis_x]}));
      const Timer timer(worker.tally, Activity::decode, rows.byte_count());
      ++worker.tally.decodes;
      library_->read_rows(image, plane, part.range(axis_y), rows.bytes());
      copy(rows.sub(part), out.sub(part));
    }
  }

  const FitsStack& stack_;
  Index band_;
  Index open_ = -1;
  std::unique_ptr<File> plain_;
  std::unique_ptr<FitsFile> library_;
};

class FitsSource final : public Source {
 public:
  explicit FitsSource(FitsStack stack) : Source(layout_of(stack)), stack_(std::move(stack)) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<FitsReader>(stack_, layout().grain[axis_y]);
  }

 private:
  static Layout layout_of(const FitsStack& stack) {
    const DType dtype = stack.images[0].dtype;
    const Shape plane{1, 1, 1, stack.shape[axis_y], stack.shape[axis_x]};
    Layout layout{stack.shape, dtype, raw_grain(plane, dtype), true, raw_needs};
    Index tile_height = 1;
    Index tile_planes = 1;
    for (const FitsImage& image : stack.images) {
      layout.raw = layout.raw && image.raw_offset >= 0;
      tile_height = std::max(tile_height, image.tile_height);
      tile_planes = std::max(tile_planes, image.tile_planes);
    }
    if (layout.raw) return layout;
    layout.grain[axis_y] = std::min(round_up(layout.grain[axis_y], tile_height), plane[axis_y]);
    layout.grain[axis_x] = plane[axis_x];
    layout.needs.scratch =
        std::max(raw_needs.scratch, Scratch::footprint(product(layout.grain) * item_size(dtype)));
    // The library keeps a row of decoded tiles, and a tile as it is stored and as integers.
    constexpr Index bytes_per_pixel = 32;
    layout.needs.heap =
        open_fits_bytes + bytes_per_pixel * tile_planes * tile_height * plane[axis_x];
    return layout;
  }

  FitsStack stack_;
};

std::string describe_fits_image(const FitsImage& image) {
  return fmt::format("{} {}", fmt::join(image.lengths, " x "), dtype_name(image.dtype));
}

FitsStack read_fits_headers(const std::vector<Path>& files, Index number) {
  FitsStack stack{files};
  for (const Path& path : files) {
    FitsFile file(path);
    const std::vector<int> units = file.image_units(number + 1);
    if (std::ssize(units) <= number) {
      fail(ErrorKind::mismatch,
           "{}: it holds {} of two or more dimensions, and image {} is wanted.", path.native(),
           counted(std::ssize(units), "image"), number);
    }
    const FitsImage& image = stack.images.emplace_back(file.describe(units[number]));
    const FitsImage& first = stack.images[0];
    if (image.lengths != first.lengths || image.dtype != first.dtype) {
      fail(ErrorKind::mismatch, "{}: it is {}, but {} is {}. All must be alike.", path.native(),
           describe_fits_image(image), files[0].filename().native(), describe_fits_image(first));
    }
  }
  return stack;
}

/// With `stacked`, even a single frame gets a z axis.
StoredImage open_fits_image(const std::vector<Path>& files, const OpenRequest& request,
                            bool stacked, Index number) {
  FitsStack stack = read_fits_headers(files, number);
  const FitsImage first = stack.images[0];
  StoredImage image{
      .format = "fits",
      .details = fmt::format("FITS, {}, {}",
                             first.compression.empty() ? "uncompressed" : first.compression,
                             counted(std::ssize(files), "file")),
      .dimensions = first.dimensions,
      .image_name = first.name,
      .acquired = first.date,
      .files = files};
  std::vector<Index> lengths = first.lengths;
  if (lengths.size() == 3 && request.purpose == Purpose::frames) {
    // Each file has the next frames of a scan.
    lengths[0] *= std::ssize(files);
    check_numbering(files, image.notes);
  } else if (stacked && (files.size() > 1 || lengths.size() == 2)) {
    const std::vector<Index> outer = add_file_axes(image, files, request);
    lengths.insert(lengths.begin(), outer.begin(), outer.end());
  }
  stack.shape = shape_of_lengths(lengths, first.dtype);
  const Index planes = stack.shape[0] * stack.shape[1] * stack.shape[2];
  const auto has_exposure = [](const FitsImage& each) { return each.exposure.has_value(); };
  if (lengths.size() <= 3 && std::ranges::any_of(stack.images, has_exposure)) {
    check_plane_count(planes);
    image.exposures.origin = "the FITS headers";
    for (const FitsImage& each : stack.images) {
      image.exposures.values.insert(
          image.exposures.values.end(), planes / std::ssize(files),
          each.exposure.value_or(std::numeric_limits<double>::quiet_NaN()));
    }
  }
  image.source = std::make_shared<FitsSource>(std::move(stack));
  return image;
}

StoredImage open_fits(const std::vector<Path>& files, const OpenRequest& request, bool stacked) {
  const Index count = std::ssize(FitsFile(files[0]).image_units(std::numeric_limits<Index>::max()));
  if (count == 0)
    fail(ErrorKind::unsupported, "{}: it holds no image of two or more dimensions.",
         files[0].native());
  return choose_image(count, request.image,
                      [files, stacked, path = request.path, options = request.options,
                       purpose = request.purpose](Index number) {
                        return open_fits_image(files, {path, options, purpose}, stacked, number);
                      });
}

bool is_gzipped_fits(const Path& file, std::string_view start) {
  const std::string name = to_lower(file.filename().native());
  return start.starts_with("\x1f\x8b") && (name.ends_with(".fits.gz") || name.ends_with(".fit.gz"));
}

}  // namespace

constinit const Format fits_format{
    .name = "FITS",
    .endings = ".fits .fit .fts .fz",
    .signature = "SIMPLE  =",
    .recognises = is_gzipped_fits,
    .open_file =
        [](const OpenRequest& request) { return open_fits({request.path}, request, false); },
    .open_series = [](const std::vector<Path>& files,
                      const OpenRequest& request) { return open_fits(files, request, true); },
    .inner_name = InnerName::image_number,
    .may_hold_several_images =
        [](const Path& file) { return FitsFile(file).image_units(2).size() > 1; }};

}  // namespace voxmill
