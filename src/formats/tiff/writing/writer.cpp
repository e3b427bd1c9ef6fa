#include "formats/tiff/writing/writer.h"

#include <mutex>

#include "base/error.h"
#include "formats/tiff/chain.h"
#include "formats/tiff/own_marks.h"
#include "formats/tiff/writing/ome_xml_text.h"
#include "volume/raw.h"
#include "volume/units.h"

namespace voxmill {
namespace {

/// Classic TIFF reaches 4 GiB, but some of the programs that need it take its offsets as signed.
constexpr Index most_classic_bytes = 2 * gibibyte;

/// The files of one output. Each is begun by its first voxel, and forgotten after its last.
class NewTiffFiles {
 public:
  explicit NewTiffFiles(TiffRequest request)
      : request_(std::move(request)),
        store_(open_folder_store(request_.names ? request_.path : parent_folder(request_.path))) {
    if (request_.names) counted_axes_ = request_.names->axes();
    const std::vector<TiffImage> images = images_in_file({});
    held_bytes_ = NewTiffFile::held_bytes(images, request_.storage);
    is_big_ =
        !request_.names || NewTiffFile::size_bound(images, request_.storage) > most_classic_bytes;
  }

  Sink::Layout layout_of(std::size_t image, std::size_t level) const {
    const Info& info = request_.images[image].levels[level];
    const TiffStorage& storage = request_.storage;
    const Shape file = shape_in_file(info);
    Sink::Layout layout{.chunk = raw_grain(file, info.dtype), .file = {}, .needs = raw_needs};
    if (!storage.is_raw()) {
      layout.chunk = intersect(Box::of(storage.segment_of(info)), Box::of(file)).shape();
      layout.needs = storage.needs(info);
    }
    layout.needs.heap += 2 * TiffTail::piece_bytes;
    if (request_.names) {
      layout.file = file;
      layout.open_file_bytes = held_bytes_;
    } else if (level == 0) {
      layout.shared_bytes = held_bytes_;
    }
    return layout;
  }

  void write(std::size_t image, std::size_t level, const View& voxels, Worker& worker) {
    const Grid files{shape_in_file(request_.images[image].levels[level])};
    for_each_position(files.cells(voxels.box), [&](const Shape& position) {
      const View part = voxels.sub(intersect(files.box(position), voxels.box));
      Shape within = part.box.begin;
      for (const int axis : counted_axes_) within.at(axis) = 0;
      if (!file_at(position)->write(image, level, part.moved_to(within), worker)) return;
      const std::scoped_lock lock(mutex_);
      open_.erase(position);
    });
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::shared_ptr<NewTiffFile> file;
  };

  Shape shape_in_file(const Info& level) const {
    Shape shape = level.shape;
    for (const int axis : counted_axes_) shape.at(axis) = 1;
    return shape;
  }

  std::vector<TiffImage> images_in_file(const Shape& position) const {
    std::vector<TiffImage> images = request_.images;
    for (Info& level : images[0].levels) {
      for (const int axis : counted_axes_) {
        Axis& own = level.axes.at(axis);
        own.translation += own.scale * static_cast<double>(position.at(axis));
        if (axis == axis_c && !level.channels.empty())
          level.channels = {level.channels.at(position[axis_c])};
      }
      level.shape = shape_in_file(level);
    }
    return images;
  }

  /// Making a file can take long on a shared file system, so only its own writers wait for that.
  std::shared_ptr<NewTiffFile> file_at(const Shape& position) {
    std::unique_lock all(mutex_);
    Slot& slot = open_[position];
    all.unlock();
    const std::scoped_lock lock(slot.mutex);
    if (!slot.file) {
      const std::string name =
          request_.names ? request_.names->name_of(position) : request_.path.filename().native();
      slot.file = std::make_shared<NewTiffFile>(store_->create(name), images_in_file(position),
                                                request_.storage, is_big_,
                                                name_of_plane_file(counted_axes_, position));
    }
    return slot.file;
  }

  TiffRequest request_;
  StorePtr store_;
  std::vector<int> counted_axes_;
  Index held_bytes_ = 0;
  bool is_big_ = true;
  std::mutex mutex_;
  std::map<Shape, Slot> open_;
};

class TiffLevelSink final : public Sink {
 public:
  TiffLevelSink(std::shared_ptr<NewTiffFiles> files, std::size_t image, std::size_t level)
      : Sink(files->layout_of(image, level)),
        files_(std::move(files)),
        image_(image),
        level_(level) {}

  void write(const View& voxels, Worker& worker) override {
    files_->write(image_, level_, voxels, worker);
  }

 private:
  std::shared_ptr<NewTiffFiles> files_;
  std::size_t image_;
  std::size_t level_;
};

/// OME would read a size without a unit as micrometers.
bool has_size_without_unit(const TiffImage& image) {
  const Info& info = image.levels[0];
  return info.has_voxel_size && std::ranges::any_of(spatial_axes, [&](int axis) {
           return info.axes[axis].scale != 1 && unit_symbol(info.axes[axis].unit).empty();
         });
}

}  // namespace

std::optional<DType> ome_tiff_dtype_for(DType dtype) {
  if (dtype == DType::boolean) return DType::uint8;
  if (dtype == DType::float16) return DType::float32;
  return ome_type_name(dtype).empty() ? std::nullopt : std::optional(dtype);
}

std::vector<std::vector<SinkPtr>> make_tiff_sinks(TiffRequest request, std::vector<Remark>& notes) {
  Index planes = 0;
  std::vector<std::vector<SinkPtr>> sinks;
  for (const TiffImage& image : request.images) {
    const Shape& shape = image.levels[0].shape;
    if (std::ranges::max(shape) > std::numeric_limits<std::int32_t>::max())
      fail(ErrorKind::mismatch, "an axis is too long for OME-TIFF.");
    planes += shape[axis_t] * shape[axis_c] * shape[axis_z];
    sinks.emplace_back(image.levels.size());
  }
  if (planes > most_tiff_pages) {
    fail(ErrorKind::mismatch, "{} planes are more than the {} that {} reads. Write OME-Zarr.",
         planes, most_tiff_pages, request.names ? "voxmill" : "libtiff");
  }
  if (std::ranges::any_of(request.images, has_size_without_unit)) {
    notes.push_back(
        make_note("voxel_size_not_kept",
                  "a voxel size without a unit cannot be kept in OME-TIFF. Pass `unit=`."));
  }
  const auto files = std::make_shared<NewTiffFiles>(std::move(request));
  for (std::size_t image = 0; image < sinks.size(); ++image) {
    for (std::size_t level = 0; level < sinks[image].size(); ++level)
      sinks[image][level] = std::make_shared<TiffLevelSink>(files, image, level);
  }
  return sinks;
}

}  // namespace voxmill
