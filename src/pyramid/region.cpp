#include "pyramid/region.h"

#include "base/text.h"
#include "engine/work.h"
#include "pyramid/passes.h"
#include "store/guard.h"
#include "text/unicode.h"

namespace voxmill {
namespace {

/// The box of `level` whose voxels depend on some voxel of `input`.
Box reached_by(const Chain& level, const Box& input) {
  Box box;
  for (int axis = 0; axis < rank; ++axis) {
    const auto first_beyond = [&](const auto& is_before) {
      Index low = 0;
      for (Index high = level.info().shape[axis]; low < high;) {
        const Index middle = (low + high) / 2;
        if (is_before(level.input_range(axis, {middle, middle + 1}))) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      return low;
    };
    box = box.with(axis, {first_beyond([&](Range r) { return r.end <= input.begin[axis]; }),
                          first_beyond([&](Range r) { return r.begin < input.end[axis]; })});
  }
  return box;
}

/// A sink for whole chunks from `origin` on, which keeps the old voxels outside `changed`.
class PatchSink final : public Sink {
 public:
  PatchSink(SinkPtr array, SourcePtr old, const Shape& origin, const Box& changed)
      : Sink(layout_of(*array, *old)),
        array_(std::move(array)),
        old_(std::move(old)),
        origin_(origin),
        changed_(changed) {}

  void write(const View& voxels, Worker& worker) override {
    Shape begin = voxels.box.begin;
    for (int axis = 0; axis < rank; ++axis) begin[axis] += origin_[axis];
    const View fresh = voxels.moved_to(begin);
    const Grid chunks{layout().chunk};
    const auto reader = old_->open_reader();
    for_each_position(chunks.cells(fresh.box), [&](const Shape& index) {
      const Box box = intersect(chunks.box(index), fresh.box);
      const Box part = intersect(box, changed_);
      Scratch::Frame frame(worker.scratch);
      const View chunk = part == box ? fresh.sub(box) : frame.take(fresh.dtype, box);
      if (part != box) {
        reader->read(chunk, worker);
        copy(fresh.sub(part), chunk.sub(part));
      }
      array_->write(chunk, worker);
    });
  }

 private:
  static Layout layout_of(const Sink& array, const Source& old) {
    Layout layout = array.layout();
    layout.needs.scratch =
        std::max(layout.needs.scratch, old.layout().needs.scratch) +
        Scratch::footprint(product(layout.chunk) * item_size(old.layout().dtype));
    layout.needs.heap += old.layout().needs.heap;
    return layout;
  }

  SinkPtr array_;
  SourcePtr old_;
  Shape origin_;
  Box changed_;
};

}  // namespace

RegionUpdate::RegionUpdate(const ImageGroup& image, const Revision& revision, Box changed,
                           Path staged)
    : folder_(image.path), staged_(std::move(staged)) {
  const StorePtr store = open_folder_store(folder_);
  Chain finer = chain_of(revision.base, revision.order, revision.info);
  for (const RevisedLevel& level : revision.levels) {
    const Chain whole = level.reduction.apply(finer);
    changed = reached_by(whole, changed);
    if (changed.empty()) break;
    zarr::Array array = zarr::open_array(store, level.dataset.path);
    finer = chain_of(array, revision.order, revision.info);
    const Grid chunks{permute(array.chunk, revision.order)};
    const Box cells = chunks.cells(changed);
    const Box box = intersect({chunks.box(cells.begin).begin, chunks.box(cells.end).begin},
                              Box::of(whole.info().shape));
    const Box stored = permute(changed, inverse(revision.order));
    Path checked;
    for_each_position(Grid{array.file}.cells(stored), [&](const Shape& index) {
      const Path above = parent_folder(folder_ / array.file_key(index));
      if (above != std::exchange(checked, above)) require_within(above, folder_ / array.key);
    });
    array.store = open_folder_store(staged_);
    const auto sink =
        std::make_shared<PatchSink>(permuted(zarr::make_sink(array, stored, store), revision.order),
                                    finer.shared_source(), box.begin, changed);
    passes.push_back(
        {whole.then(make_slice(whole.info(), box)), {{box.shape(), ones, sink}}, {}, "writing"});
    parts_.emplace_back(std::move(array), stored);
    summary += labelled_line("level " + plain_line(level.dataset.path),
                             fmt::format("{} of {}", revision.info.format(changed.shape()),
                                         revision.info.format(whole.info().shape)));
  }
}

void RegionUpdate::publish(std::size_t pass) const {
  const zarr::Array& array = parts_[pass].first;
  if (is_present(staged_ / array.key)) sync_tree(staged_ / array.key);
  for_each_position(Grid{array.file}.cells(parts_[pass].second), [&](const Shape& index) {
    const std::string key = array.file_key(index);
    if (is_present(staged_ / key)) {
      make_folders(parent_folder(folder_ / key));
      move_path(staged_ / key, folder_ / key);
    } else {
      remove_tree(folder_ / key);  // The file would hold only the fill value.
    }
  });
  sync_tree(folder_ / array.key);
}

}  // namespace voxmill
