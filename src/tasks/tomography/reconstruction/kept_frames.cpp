#include "tasks/tomography/reconstruction/kept_frames.h"

#include <mutex>
#include <set>

namespace voxmill::tomography {

struct KeptFrames::Grains {
  static constexpr Index most_frames = 3;

  struct Grain {
    std::mutex mutex;
    Buffer voxels;  ///< It is empty until the grain has been decoded.
  };

  /// The place for the grain at this index, or null if it is not to be kept.
  std::shared_ptr<Grain> place_of(const Shape& index) {
    const std::scoped_lock lock(mutex);
    if (is_open && std::ssize(frames) < most_frames) frames.insert(index[axis_z]);
    if (!frames.contains(index[axis_z])) return nullptr;
    std::shared_ptr<Grain>& grain = kept[index];
    if (!grain) grain = std::make_shared<Grain>();
    return grain;
  }

  std::mutex mutex;
  bool is_open = true;
  std::set<Index> frames;
  std::map<Shape, std::shared_ptr<Grain>> kept;
};

class KeptFrames::KeepingSource final : public Source {
 public:
  KeepingSource(Layout layout, SourcePtr frames, std::shared_ptr<Grains> grains)
      : Source(std::move(layout)), frames_(std::move(frames)), grains_(std::move(grains)) {}

  const SourcePtr& frames() const { return frames_; }
  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<KeepingReader>(*this);
  }
  StoredBox stored_box(const Box& box) const override { return frames_->stored_box(box); }

 private:
  class KeepingReader final : public Reader {
   public:
    explicit KeepingReader(const KeepingSource& source)
        : source_(source), reader_(source.frames_->open_reader()) {}

    void read(const View& out, Worker& worker) override {
      const Grid grid{source_.layout().grain};
      const Shape index = grid.cells(out.box).begin;
      const auto grain = source_.grains_->place_of(index);
      if (!grain) {
        reader_->read(out, worker);
        return;
      }
      const Box box = intersect(grid.box(index), Box::of(source_.layout().shape));
      const std::scoped_lock lock(grain->mutex);
      if (grain->voxels.size() == 0) {
        Buffer voxels(box.size() * item_size(out.dtype));
        reader_->read(View::dense(voxels.bytes().data(), out.dtype, box), worker);
        grain->voxels = std::move(voxels);
      }
      copy(View::dense(grain->voxels.bytes().data(), out.dtype, box).sub(out.box), out);
    }

   private:
    const KeepingSource& source_;
    std::unique_ptr<Reader> reader_;
  };

  SourcePtr frames_;
  std::shared_ptr<Grains> grains_;
};

KeptFrames::KeptFrames(Index most_bytes)
    : most_bytes_(most_bytes), grains_(std::make_shared<Grains>()) {}

KeptFrames::~KeptFrames() {
  const std::scoped_lock lock(grains_->mutex);
  grains_->is_open = false;
  grains_->frames.clear();
  grains_->kept.clear();
}

Chain KeptFrames::through(const Chain& projections) const {
  Source::Layout layout = projections.source().layout();
  const Box frame = Box::of(layout.shape).with(axis_z, {0, 1});
  // Each grain takes whole pages.
  const Index bytes = Grains::most_frames * Grid{layout.grain}.cells(frame).size() *
                      round_up(product(layout.grain) * item_size(layout.dtype), 4 * kibibyte);
  // A whole grain of a scan with gaps may not be there to read.
  if (layout.raw || layout.grain[axis_z] > 1 || !layout.gaps.empty() || bytes > most_bytes_)
    return projections;
  layout.shared_bytes += bytes;
  return projections.with_source(
      std::make_shared<KeepingSource>(std::move(layout), projections.shared_source(), grains_));
}

Chain KeptFrames::without(const Chain& projections) {
  const auto* const keeping = dynamic_cast<const KeepingSource*>(&projections.source());
  return keeping != nullptr ? projections.with_source(keeping->frames()) : projections;
}

}  // namespace voxmill::tomography
