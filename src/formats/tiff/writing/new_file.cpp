#include "formats/tiff/writing/new_file.h"

#include "base/bytes.h"
#include "formats/tiff/own_marks.h"
#include "formats/tiff/writing/ome_xml_text.h"
#include "volume/raw.h"
#include "volume/units.h"

namespace voxmill {
namespace {

/// The voxels begin on a page of the file system.
constexpr Index tiff_voxels_offset = 4 * kibibyte;

Box segment_cells(const Info& level, const TiffStorage& storage) {
  return Grid{storage.segment_of(level)}.cells(Box::of(level.shape));
}

Index count_pages(const Info& level, const TiffStorage& storage) {
  return level.shape[axis_t] * level.shape[axis_c] * level.shape[axis_z] /
         storage.samples_of(level);
}

/// Picks the offsets or sizes of a page from those of its level. Its samples follow one another.
std::vector<Index> entries_of_page(std::span<const Index> all, const Box& cells, Index samples,
                                   Index page) {
  const Index count = cells.extent(axis_y) * cells.extent(axis_x);
  const Index depth = cells.extent(axis_z);
  std::vector<Index> own;
  own.reserve(samples * count);
  for (Index sample = 0; sample < samples; ++sample) {
    const Index plane = (page / depth * samples + sample) * depth + page % depth;
    std::ranges::copy(all.subspan(plane * count, count), std::back_inserter(own));
  }
  return own;
}

/// States the pixels per centimeter, or without a unit those per pixel of the finest level.
void set_resolution(TiffDirectory& page, const Info& level, const Info& finest) {
  constexpr Index no_unit = 1;
  constexpr Index centimeter = 3;
  const auto per_centimeter = [&](int axis) {
    const Axis& own = level.axes.at(axis);
    return length_ratio("centimeter", own.unit).value_or(0) / own.scale;
  };
  const bool has_unit =
      fits_tiff_fraction(per_centimeter(axis_x)) && fits_tiff_fraction(per_centimeter(axis_y));
  for (const auto& [tag, axis] :
       {std::pair{TiffTag::x_resolution, axis_x}, {TiffTag::y_resolution, axis_y}}) {
    const double relative = finest.axes.at(axis).scale / level.axes.at(axis).scale;
    const double value = has_unit ? per_centimeter(axis) : relative;
    page.set_fraction(tag, fits_tiff_fraction(value) ? value : 1);
  }
  page.set_short(TiffTag::resolution_unit, has_unit ? centimeter : no_unit);
}

}  // namespace

NewTiffFile::NewTiffFile(std::unique_ptr<Upload> file, std::vector<TiffImage> images,
                         TiffStorage storage, bool is_big, std::string page_name)
    : file_(std::move(file)),
      images_(std::move(images)),
      storage_(std::move(storage)),
      is_big_(is_big),
      page_name_(std::move(page_name)),
      end_(tiff_voxels_offset) {
  for (const TiffImage& image : images_) {
    std::vector<Places>& levels = places_.emplace_back();
    for (const Info& level : image.levels) {
      voxels_left_ += product(level.shape);
      const Box cells = segment_cells(level, storage_);
      Places& places = levels.emplace_back(
          Places{cells, std::vector<Index>(cells.size()), std::vector<Index>(cells.size())});
      if (!storage_.is_raw()) continue;
      const Index bytes = storage_.stored_bound(level);
      std::ranges::fill(places.sizes, bytes);
      for (Index& offset : places.offsets) offset = end_.fetch_add(bytes);
    }
  }
}

Index NewTiffFile::held_bytes(std::span<const TiffImage> images, const TiffStorage& storage) {
  // A segment has two numbers, and those of one page are copied several times on their way to the
  // file.
  Index held = 0;
  Index of_page = 0;
  for (const TiffImage& image : images) {
    for (const Info& level : image.levels) {
      const Index segments = segment_cells(level, storage).size();
      held += 16 * segments + 8 * count_pages(level, storage) +
              2 * kibibyte * (1 + level.shape[axis_c]);
      of_page = std::max(of_page, 56 * segments / count_pages(level, storage));
    }
  }
  return held + of_page;
}

Index NewTiffFile::size_bound(std::span<const TiffImage> images, const TiffStorage& storage) {
  Index size = tiff_voxels_offset;
  for (const TiffImage& image : images) {
    for (const Info& level : image.levels) {
      size += segment_cells(level, storage).size() * (storage.stored_bound(level) + 16) +
              kibibyte * count_pages(level, storage);
    }
  }
  return size;
}

bool NewTiffFile::write(std::size_t image, std::size_t level, const View& voxels, Worker& worker) {
  const Info& info = images_[image].levels[level];
  Places& places = places_[image][level];
  if (storage_.is_raw()) {
    write_raw([&](Index offset, ConstBytes bytes) { file_->write(offset, bytes); },
              {places.offsets[0], info.shape}, voxels, worker);
  } else {
    const Grid grid{storage_.segment_of(info)};
    for_each_position(grid.cells(voxels.box), [&](const Shape& cell) {
      Scratch::Frame frame(worker.scratch);
      const View part = voxels.sub(intersect(grid.box(cell), voxels.box));
      const ConstBytes stored = [&] {
        const Timer timer(worker.tally, Activity::encode, part.byte_count());
        return storage_.encode(info, part, grid.box(cell), frame);
      }();
      const Index size = std::ssize(stored);
      const Timer timer(worker.tally, Activity::write, size);
      const Index number = places.cells.offset(cell);
      places.sizes[number] = size;
      places.offsets[number] = end_.fetch_add(size);
      file_->write(places.offsets[number], stored);
    });
  }
  if (voxels_left_.fetch_sub(voxels.box.size()) > voxels.box.size()) return false;
  const Timer timer(worker.tally, Activity::write, 0);
  complete();
  return true;
}

TiffDirectory NewTiffFile::describe_page(std::size_t image, std::size_t level, Index plane) const {
  const Info& info = images_[image].levels[level];
  const Places& places = places_[image][level];
  const Shape segment = storage_.segment_of(info);
  const Index samples = storage_.samples_of(info);
  const char kind = dtype_kind(info.dtype);
  const bool is_tiled = storage_.tile.has_value();

  TiffDirectory page(is_big_);
  page.set_long(TiffTag::width, info.shape[axis_x]);
  page.set_long(TiffTag::height, info.shape[axis_y]);
  page.set_short(TiffTag::bits_per_sample, 8 * item_size(info.dtype), samples);
  page.set_short(TiffTag::samples_per_pixel, samples);
  page.set_short(TiffTag::sample_format,
                 kind == 'c' ? 6 : 1 + static_cast<Index>(std::string_view("uif").find(kind)),
                 samples);
  page.set_short(TiffTag::photometric, samples > 1 ? 2 : 1);  // It is RGB, or grey with 0 as black.
  if (samples > 1) page.set_short(TiffTag::planar_configuration, 2);  // Each has its own tiles.
  page.set_short(TiffTag::compression, storage_.compression.number);
  if (storage_.has_predictor(info)) page.set_short(TiffTag::predictor, 2);
  if (is_tiled) page.set_long(TiffTag::tile_width, segment[axis_x]);
  page.set_long(is_tiled ? TiffTag::tile_height : TiffTag::rows_per_strip, segment[axis_y]);
  page.set_words(is_tiled ? TiffTag::tile_offsets : TiffTag::strip_offsets,
                 entries_of_page(places.offsets, places.cells, samples, plane));
  page.set_words(is_tiled ? TiffTag::tile_byte_counts : TiffTag::strip_byte_counts,
                 entries_of_page(places.sizes, places.cells, samples, plane));
  set_resolution(page, info, images_[image].levels[0]);
  if (level > 0) {
    page.set_long(TiffTag::subfile_type, 1);  // This marks a reduced image.
    page.set_text(TiffTag::page_name, name_of_reduced_page(images_[image].method));
  }
  return page;
}

void NewTiffFile::complete() {
  TiffTail tail(*file_, end_);
  tail.align();
  Range description{tail.end(), 0};
  std::vector<Info> finest;
  for (const TiffImage& image : images_) finest.push_back(image.levels[0]);
  write_ome_xml(finest, storage_, [&](std::string_view piece) { tail.append(piece); });
  tail.append(std::string(1, '\0'));
  description.end = tail.end();

  // The coarser levels are in no chain. They come first, so that the chain can point to them.
  std::vector<std::vector<Index>> coarser(images_.size());
  for (std::size_t image = 0; image < images_.size(); ++image) {
    const std::size_t levels = images_[image].levels.size();
    const Index planes = count_pages(finest[image], storage_);
    coarser[image].reserve(planes * (levels - 1));
    for (Index plane = 0; plane < planes; ++plane) {
      for (std::size_t level = 1; level < levels; ++level)
        coarser[image].push_back(describe_page(image, level, plane).append_to(tail, false));
    }
  }
  tail.align();
  const Index first = tail.end();
  for (std::size_t image = 0; image < images_.size(); ++image) {
    const std::size_t below = images_[image].levels.size() - 1;
    const Index planes = count_pages(finest[image], storage_);
    for (Index plane = 0; plane < planes; ++plane) {
      TiffDirectory page = describe_page(image, 0, plane);
      if (below > 0) {
        page.set_words(TiffTag::sub_directories,
                       std::span(coarser[image]).subspan(plane * below, below));
      }
      if (image == 0 && plane == 0) {
        page.set_stored_text(TiffTag::description, description);
        page.set_text(TiffTag::software, own_tiff_software);
        if (!page_name_.empty()) page.set_text(TiffTag::page_name, page_name_);
      }
      page.append_to(tail, image + 1 < images_.size() || plane + 1 < planes);
    }
  }
  tail.flush();
  file_->write(0, bytes_of(tiff_header(is_big_, first)));
  file_->commit();
}

}  // namespace voxmill
