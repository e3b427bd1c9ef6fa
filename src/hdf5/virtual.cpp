// Virtual datasets are resolved here and not by the library, which would decode their sources one
// at a time and put zeros in place of a missing one.

#include <list>
#include <map>
#include <set>

#include "base/error.h"
#include "device/device.h"
#include "hdf5/dataset.h"
#include "hdf5/pieces.h"

namespace voxmill::hdf5 {
namespace {

/// Detectors deal their frames out to a few files in turn.
constexpr Index kept_readers = 4;

struct Assembly {
  Source::Layout layout;
  Voxel fill{};
  int first_axis = 0;
  std::vector<SourcePtr> sources;
  std::vector<Piece> pieces;          ///< Where they overlap, the later one holds.
  std::vector<std::size_t> by_start;  ///< Along the first axis.
  std::vector<Index> reach;           ///< The furthest end of the pieces so far, in that order.

  void index_pieces() {
    for (std::size_t i = 0; i < pieces.size(); ++i) by_start.push_back(i);
    std::ranges::stable_sort(by_start, {},
                             [&](std::size_t i) { return pieces[i].box.begin[first_axis]; });
    for (const std::size_t i : by_start)
      reach.push_back(std::max(reach.empty() ? 0 : reach.back(), pieces[i].box.end[first_axis]));
  }

  std::vector<std::size_t> pieces_in(const Box& box) const {
    std::vector<std::size_t> found;
    auto next =
        by_start.begin() + (std::ranges::upper_bound(reach, box.begin[first_axis]) - reach.begin());
    for (; next != by_start.end() && pieces[*next].box.begin[first_axis] < box.end[first_axis];
         ++next) {
      if (!intersect(pieces[*next].box, box).empty()) found.push_back(*next);
    }
    std::ranges::sort(found);
    return found;
  }
};

class VirtualReader final : public Reader {
 public:
  VirtualReader(const Source& source, const Assembly& assembly)
      : source_(source), assembly_(assembly) {}

  void read(const View& out, Worker& worker) override {
    source_.require(out.box);
    const std::vector<std::size_t> found = assembly_.pieces_in(out.box);
    const auto covers = [&](std::size_t i) {
      return intersect(assembly_.pieces[i].box, out.box) == out.box;
    };
    if (std::ranges::none_of(found, covers)) fill(out, assembly_.fill);
    for (const std::size_t i : found) {
      const Piece& piece = assembly_.pieces[i];
      const Source& source = *assembly_.sources[piece.source];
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
  const Assembly& assembly_;
  std::list<Entry> readers_;  ///< The last used comes first.
};

class VirtualSource final : public Source {
 public:
  explicit VirtualSource(Assembly assembly)
      : Source(assembly.layout), assembly_(std::move(assembly)) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<VirtualReader>(*this, assembly_);
  }

 private:
  Assembly assembly_;
};

/// In names, %b stands for the number of the block, and %% for a percent sign.
std::string expand(std::string_view name, Index block) {
  std::string result;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const std::string_view two = name.substr(i, 2);
    result += two == "%b" ? fmt::to_string(block) : std::string(1, name[i]);
    if (two == "%b" || two == "%%") ++i;
  }
  return result;
}

bool is_unlimited(const Blocks& blocks) {
  return blocks.count == Blocks::unlimited || blocks.block == Blocks::unlimited;
}

class Resolver {
 public:
  Resolver(const Object& object, const Storage& storage, Unwritten unwritten, int depth)
      : object_(object), unwritten_(unwritten), depth_(depth) {
    assembly_.layout = {.shape = to_shape(storage.shape), .dtype = storage.dtype};
    assembly_.fill = storage.fill;
    assembly_.first_axis = rank - std::max(static_cast<int>(storage.shape.size()), 1);
    for (const Mapping& mapping : storage.mappings) add_blocks(mapping);
    assembly_.index_pieces();
    if (unwritten == Unwritten::refuse && depth == 0) find_unmapped_frames();
  }

  Dataset finish(int dimensions) && {
    choose_layout();
    word_gaps();
    const std::string details =
        fmt::format("virtual, from {}{}", counted(std::ssize(known_), "dataset"), details_);
    files_.insert(object_.file());
    return {std::make_shared<VirtualSource>(std::move(assembly_)),
            dimensions,
            details,
            {files_.begin(), files_.end()}};
  }

 private:
  struct Known {
    std::size_t index = 0;
    std::string problem;  ///< If it cannot be read.
  };

  /// A mapping with numbered names has a source for each block.
  void add_blocks(const Mapping& mapping) {
    const auto open_end = std::ranges::find(mapping.to, Blocks::unlimited, &Blocks::count);
    const bool numbered =
        expand(mapping.file + mapping.dataset, 0) != expand(mapping.file + mapping.dataset, 1);
    if (!numbered || open_end == mapping.to.end()) {
      add({expand(mapping.file, 0), expand(mapping.dataset, 0), mapping.from, mapping.to});
      return;
    }
    const Index length = assembly_.layout.shape[rank - (mapping.to.end() - open_end)];
    for (Index b = 0; open_end->start + b * open_end->stride < length; ++b) {
      Mapping one{expand(mapping.file, b), expand(mapping.dataset, b), mapping.from, mapping.to};
      one.to[open_end - mapping.to.begin()] = {.start = open_end->start + b * open_end->stride,
                                               .block = open_end->block};
      add(one);
    }
  }

  const Known& open_source(const Mapping& mapping) {
    const auto [place, added] =
        known_.try_emplace({mapping.file, mapping.dataset}, Known{assembly_.sources.size()});
    if (!added) return place->second;
    try {
      constexpr int deepest = 8;
      const Object holder = mapping.file == "."
                                ? object_
                                : Object::root(find_linked_file(object_.file(), mapping.file));
      const Object object = holder.at("/" + mapping.dataset);
      if (depth_ == deepest || object.identity() == object_.identity()) {
        fail(ErrorKind::corrupt, "{} in {} is made from itself.", object.path(),
             object.file().native());
      }
      const Storage storage = object.storage();
      const Dataset dataset = storage.is_virtual
                                  ? open_virtual(object, storage, unwritten_, depth_ + 1)
                                  : open_stored(object, storage, unwritten_);
      assembly_.sources.push_back(dataset.source);
      files_.insert(dataset.files.begin(), dataset.files.end());
      if (details_.empty()) details_ = "; the first: " + dataset.details;
    } catch (const Error& error) {
      place->second.problem = error.what();
    }
    return place->second;
  }

  void add(const Mapping& mapping) {
    const Selection to = resolve(mapping.to, assembly_.layout.shape);
    const auto give_up = [&](const std::string& cause) {
      for (const Box& box : boxes_of(to)) add_gap(box, cause);
    };
    const Known& known = open_source(mapping);
    if (!known.problem.empty()) {
      give_up(known.problem);
      return;
    }
    const Source::Layout& source = assembly_.sources[known.index]->layout();
    const std::string too_small =
        fmt::format("{} in {} is smaller or of another shape than the virtual dataset expects.",
                    mapping.dataset, mapping.file);
    Selection from = resolve(mapping.from, source.shape);
    if (!fit(from, mapping.from, count_selected(to), source.shape)) {
      give_up(too_small);
      return;
    }
    for (Piece& piece : pair_up(from, to)) {
      piece.source = known.index;
      const Box wanted = piece.to_source(piece.box);
      const auto lack = [&](const Box& box, const std::string& cause) {
        const Box part = intersect(box, wanted);
        if (!part.empty()) add_gap(piece.from_source(part), cause);
      };
      for (int axis = 0; axis < rank; ++axis)
        lack(wanted.with(axis, {source.shape[axis], wanted.end[axis]}), too_small);
      for (const Gap& gap : source.gaps) lack(gap.box, gap.cause);
      assembly_.pieces.push_back(piece);
    }
  }

  /// A selection of all, or without limit, has the size that its source happens to have. Lengthens
  /// it to `count` voxels, so that what an aborted scan lacks becomes a gap.
  static bool fit(Selection& from, const Selection& stated, Index count, const Shape& shape) {
    if (count_selected(from) == count) return true;
    const auto open_end = std::ranges::find_if(stated, is_unlimited);
    if (!stated.empty() && open_end == stated.end()) return false;
    if (stated.empty() && count_selected(from) > count) return false;
    const auto first_long =
        std::ranges::find_if(shape, [](Index length) { return length != 1; }) - shape.begin();
    Blocks& blocks = from[stated.empty() ? std::min<Index>(first_long, axis_z)
                                         : rank - (stated.end() - open_end)];
    const Blocks before = std::exchange(blocks, {});
    const Index others = count_selected(from);
    if (others == 0 || count % others != 0) return false;
    blocks = before;
    if (blocks.stride > blocks.block && blocks.block > 0) {
      blocks.count = ceil_div(count / others, blocks.block);
    } else {
      blocks = {.start = blocks.start, .block = count / others};
    }
    return true;
  }

  void add_gap(const Box& box, const std::string& cause) {
    const Box real = intersect(box, Box::of(assembly_.layout.shape));
    if (real.empty()) return;
    std::vector<Gap>& gaps = assembly_.layout.gaps;
    const int axis = assembly_.first_axis;
    if (!gaps.empty() && gaps.back().cause == cause &&
        gaps.back().box.end[axis] == real.begin[axis] &&
        gaps.back().box.with(axis, {}) == real.with(axis, {})) {
      gaps.back().box.end[axis] = real.end[axis];
    } else {
      gaps.push_back({real, cause});
    }
  }

  /// Between a detector's modules the fill value is meant; in place of whole frames it is not.
  void find_unmapped_frames() {
    const int axis = assembly_.first_axis;
    const Box all = Box::of(assembly_.layout.shape);
    std::vector<Range> covered{{all.end[axis], all.end[axis]}};
    for (const Piece& piece : assembly_.pieces) covered.push_back(piece.box.range(axis));
    for (const Gap& gap : assembly_.layout.gaps) covered.push_back(gap.box.range(axis));
    std::ranges::sort(covered, {}, &Range::begin);
    Index reached = 0;
    for (const Range& range : covered) {
      add_gap(all.with(axis, {reached, range.begin}), "the virtual dataset names no source there.");
      reached = std::max(reached, range.end);
    }
  }

  void word_gaps() {
    if (depth_ > 0) return;
    for (Gap& gap : assembly_.layout.gaps) {
      const auto [begin, end] = gap.box.range(assembly_.first_axis);
      gap.cause = fmt::format("{} cannot be read: {}",
                              end - begin > 1 ? fmt::format("frames {}-{}", begin, end - 1)
                                              : fmt::format("frame {}", begin),
                              gap.cause);
      if (unwritten_ == Unwritten::refuse)
        gap.cause += fmt::format(" Restore that, or pass --skip-frames {}:{}.", begin, end);
    }
  }

  /// The grain is that of the largest piece that has to be decoded.
  void choose_layout() {
    Source::Layout& layout = assembly_.layout;
    const auto weight = [&](const Piece& piece) {
      return std::pair(!assembly_.sources[piece.source]->layout().raw, piece.box.size());
    };
    const auto largest = std::ranges::max_element(assembly_.pieces, {}, weight);
    layout.grain = grow_to(ones, layout.shape, 16 * kibibyte);
    layout.raw = true;
    if (largest != assembly_.pieces.end() && weight(*largest).first) {
      const Shape& grain = assembly_.sources[largest->source]->layout().grain;
      for (int axis = 0; axis < rank; ++axis)
        layout.grain[axis] = largest->source_axis[axis] < 0 ? 1 : grain[largest->source_axis[axis]];
      layout.raw = false;
    }
    const Index open_at_once = std::min(kept_readers, std::ssize(assembly_.sources));
    Index casting = 0;
    for (const SourcePtr& source : assembly_.sources) {
      const Source::Layout& own = source->layout();
      layout.needs.scratch = std::max(layout.needs.scratch, own.needs.scratch);
      layout.needs.heap = std::max(layout.needs.heap, own.needs.heap);
      layout.shared_bytes = std::max(layout.shared_bytes, (open_at_once + 1) * own.shared_bytes);
      if (own.dtype == layout.dtype) continue;
      layout.raw = false;  // which bounds what is cast at a time
      casting = std::max(
          casting, 2 * Scratch::footprint(product(layout.grain) *
                                          std::max(item_size(own.dtype), item_size(layout.dtype))));
    }
    layout.needs.scratch += casting;
  }

  const Object& object_;
  Unwritten unwritten_;
  int depth_;
  Assembly assembly_;
  std::map<std::pair<std::string, std::string>, Known> known_;
  std::set<Path> files_;
  std::string details_;
};

}  // namespace

Dataset open_virtual(const Object& object, const Storage& storage, Unwritten unwritten, int depth) {
  if (storage.element_size != item_size(storage.dtype))
    fail(ErrorKind::unsupported, "virtual datasets of strings are not read.");
  return Resolver(object, storage, unwritten, depth).finish(static_cast<int>(storage.shape.size()));
}

}  // namespace voxmill::hdf5
