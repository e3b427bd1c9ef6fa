#include "hdf5/virtual_source.h"

#include <list>

#include "base/error.h"
#include "device/device.h"

namespace voxmill::hdf5 {
namespace {

/// Detectors write their frames to a few files in turn, so a few readers stay open.
constexpr Index kept_readers = 4;
/// At most so many sources may give one voxel. Through nested datasets their number would multiply.
constexpr Index most_overlap = 8;

/// Finds the pieces in a box without going through them all. The pieces must outlive the index.
class PieceIndex {
 public:
  PieceIndex(const std::vector<Piece>& pieces, int axis) : pieces_(pieces), axis_(axis) {
    for (std::size_t i = 0; i < pieces.size(); ++i) by_start_.push_back(i);
    std::ranges::stable_sort(by_start_, {},
                             [&](std::size_t i) { return pieces[i].box.begin[axis]; });
    for (const std::size_t i : by_start_)
      reach_.push_back(std::max(reach_.empty() ? 0 : reach_.back(), pieces[i].box.end[axis]));
  }

  std::vector<std::size_t> pieces_in(const Box& box) const {
    std::vector<std::size_t> found;
    auto next =
        by_start_.begin() + (std::ranges::upper_bound(reach_, box.begin[axis_]) - reach_.begin());
    for (; next != by_start_.end() && pieces_[*next].box.begin[axis_] < box.end[axis_]; ++next) {
      if (!intersect(pieces_[*next].box, box).empty()) found.push_back(*next);
    }
    std::ranges::sort(found);
    return found;
  }

 private:
  const std::vector<Piece>& pieces_;
  int axis_;
  std::vector<std::size_t> by_start_;  ///< The pieces, sorted by where they start along the axis.
  std::vector<Index> reach_;           ///< The furthest end of the pieces so far, in that order.
};

class VirtualReader final : public Reader {
 public:
  VirtualReader(const Source& source, const VirtualDataset& dataset, const PieceIndex& index)
      : source_(source), dataset_(dataset), index_(index) {}

  void read(const View& out, Worker& worker) override {
    source_.require(out.box);
    std::vector<std::size_t> found = index_.pieces_in(out.box);
    const auto covers = [&](std::size_t i) {
      return intersect(dataset_.pieces[i].box, out.box) == out.box;
    };
    if (const auto last = std::find_if(found.rbegin(), found.rend(), covers);
        last != found.rend()) {
      found.erase(found.begin(), last.base() - 1);
    } else {
      fill(out, dataset_.fill);
    }
    Index voxels = 0;
    for (const std::size_t i : found) {
      voxels += intersect(dataset_.pieces[i].box, out.box).size();
      if (voxels > most_overlap * out.box.size()) {
        fail(ErrorKind::corrupt,
             "the virtual dataset takes the same voxels from more sources than the limit of {}.",
             most_overlap);
      }
    }
    for (const std::size_t i : found) {
      const Piece& piece = dataset_.pieces[i];
      const Source& source = *dataset_.sources[piece.source];
      const View part = piece.to_source(out.sub(intersect(piece.box, out.box)));
      if (source.layout().dtype == out.dtype) {
        read_box(source, reader_for(source), part, worker);
        continue;
      }
      Scratch::Frame frame(worker.scratch);
      const View stored = frame.take(source.layout().dtype, part.box);
      const View cast = frame.take(out.dtype, part.box);
      read_box(source, reader_for(source), stored, worker);
      cpu_device().convert(stored, cast);
      copy(cast, part);
    }
  }

 private:
  using Entry = std::pair<const Source*, std::unique_ptr<Reader>>;

  Reader& reader_for(const Source& source) {
    const auto found = std::ranges::find(readers_, &source, &Entry::first);
    if (found != readers_.end()) {
      readers_.splice(readers_.begin(), readers_, found);
    } else {
      if (std::ssize(readers_) == kept_readers) readers_.pop_back();
      readers_.emplace_front(&source, source.open_reader());
    }
    return *readers_.front().second;
  }

  const Source& source_;
  const VirtualDataset& dataset_;
  const PieceIndex& index_;
  std::list<Entry> readers_;  ///< The reader that was used last comes first.
};

/// The grain is that of the largest piece that has to be decoded.
Source::Layout layout_of(const VirtualDataset& dataset) {
  Source::Layout layout = dataset.layout;
  const auto weight = [&](const Piece& piece) {
    return std::pair(!dataset.sources[piece.source]->layout().raw, piece.box.size());
  };
  const auto largest = std::ranges::max_element(dataset.pieces, {}, weight);
  layout.grain = grow_to(ones, layout.shape, 16 * kibibyte);
  layout.raw = true;
  if (largest != dataset.pieces.end() && weight(*largest).first) {
    const Shape& grain = dataset.sources[largest->source]->layout().grain;
    for (int axis = 0; axis < rank; ++axis)
      layout.grain[axis] = largest->source_axis[axis] < 0 ? 1 : grain[largest->source_axis[axis]];
    layout.raw = false;
  }
  const Index open_at_once = std::min(kept_readers, std::ssize(dataset.sources));
  Index casting = 0;
  for (const SourcePtr& source : dataset.sources) {
    const Source::Layout& own = source->layout();
    layout.needs.scratch = std::max(layout.needs.scratch, own.needs.scratch);
    layout.needs.heap = std::max(layout.needs.heap, own.needs.heap);
    layout.shared_bytes = std::max(layout.shared_bytes, (open_at_once + 1) * own.shared_bytes);
    if (own.dtype == layout.dtype) continue;
    layout.raw = false;  // That bounds how much is cast at a time.
    casting = std::max(
        casting, 2 * Scratch::footprint(product(layout.grain) *
                                        std::max(item_size(own.dtype), item_size(layout.dtype))));
  }
  layout.needs.scratch += casting;
  return layout;
}

class VirtualSource final : public Source {
 public:
  explicit VirtualSource(VirtualDataset dataset)
      : Source(layout_of(dataset)),
        dataset_(std::move(dataset)),
        index_(dataset_.pieces, dataset_.first_axis) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<VirtualReader>(*this, dataset_, index_);
  }

 private:
  VirtualDataset dataset_;
  PieceIndex index_;
};

}  // namespace

SourcePtr make_virtual_source(VirtualDataset dataset) {
  return std::make_shared<VirtualSource>(std::move(dataset));
}

}  // namespace voxmill::hdf5
