// Virtual datasets are resolved here and not by the library, which would decode their sources one
// at a time and put zeros in place of a missing one.

#include <map>
#include <set>

#include "base/error.h"
#include "hdf5/dataset.h"
#include "hdf5/virtual_source.h"

namespace voxmill::hdf5 {
namespace {

constexpr int most_nesting = 8;
constexpr Index most_mappings = Index{1} << 20;
/// Each piece is compared with each gap of its source, and may inherit it.
constexpr Index most_comparisons = Index{1} << 24;
constexpr Index most_inherited_gaps = Index{1} << 18;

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

/// The state that a virtual dataset shares with the virtual datasets that it is made from.
struct SharedResolution {
  Unwritten unwritten = Unwritten::fill;
  std::vector<std::string> ancestors;  ///< The identities of the datasets that are being resolved.
  /// The keys are identities, so that no dataset is resolved twice.
  std::map<std::string, Dataset> opened;
  std::map<std::string, std::string> problems;  ///< Why each of the others could not be opened.
  Index mappings = 0;
  Index pieces = 0;
  Index comparisons = 0;
  Index inherited_gaps = 0;
  /// Whether the current error refuses the whole dataset, and is not just a gap.
  bool refused = false;

  [[noreturn]] void refuse(ErrorKind kind, const std::string& message) {
    refused = true;
    throw Error(kind, message);
  }

  void spend(Index& total, Index amount, Index limit, std::string_view what) {
    if (amount <= limit - total) {
      total += amount;
      return;
    }
    refuse(ErrorKind::unsupported,
           fmt::format("the virtual dataset has more {} than the limit of {}. Copy it into a plain "
                       "one.",
                       what, limit));
  }
};

Dataset resolve_virtual(const Object& object, const Storage& storage, SharedResolution& shared);

class Resolver {
 public:
  Resolver(const Object& object, const Storage& storage, SharedResolution& shared)
      : object_(object), shared_(shared), is_top_(shared.ancestors.empty()) {
    shared.ancestors.push_back(object.identity());
    dataset_.layout = {.shape = to_shape(storage.shape), .dtype = storage.dtype};
    dataset_.fill = storage.fill;
    dataset_.first_axis = rank - std::max(static_cast<int>(storage.shape.size()), 1);
    // Everything is counted against the limits before any piece is made.
    for (const Mapping& mapping : storage.mappings) plan_blocks(mapping);
    for (const ResolvedMapping& link : links_) add(link);
    if (shared.unwritten == Unwritten::refuse && is_top_) find_unmapped_frames();
  }

  Dataset finish(int dimensions) && {
    describe_gaps();
    const std::string details =
        fmt::format("virtual, from {}{}", counted(std::ssize(known_), "dataset"), details_);
    files_.insert(object_.file());
    return {make_virtual_source(std::move(dataset_)),
            dimensions,
            details,
            {files_.begin(), files_.end()},
            nesting_ + 1};
  }

 private:
  struct OpenedSource {
    std::size_t index = 0;
    std::string problem;  ///< Why the source cannot be read, if it cannot.
  };

  /// A mapping whose selections and source are resolved.
  struct ResolvedMapping {
    Selection from;
    Selection to;
    std::optional<std::size_t> source;
    /// Why there is no source, or else the cause to give where the source ends too soon.
    std::string problem;
  };

  /// A mapping with numbered names has a source for each block.
  void plan_blocks(const Mapping& mapping) {
    const auto open_end = std::ranges::find(mapping.to, Blocks::unlimited, &Blocks::count);
    const bool numbered =
        expand(mapping.file + mapping.dataset, 0) != expand(mapping.file + mapping.dataset, 1);
    if (!numbered || open_end == mapping.to.end()) {
      shared_.spend(shared_.mappings, 1, most_mappings, "mappings");
      plan({expand(mapping.file, 0), expand(mapping.dataset, 0), mapping.from, mapping.to});
      return;
    }
    resolve(mapping.to, dataset_.layout.shape);  // This only checks the selection.
    const Index length = dataset_.layout.shape[rank - (mapping.to.end() - open_end)];
    const Index count = ceil_div(std::max<Index>(length - open_end->start, 0), open_end->stride);
    shared_.spend(shared_.mappings, count, most_mappings, "mappings");
    for (Index b = 0; b < count; ++b) {
      Mapping one{expand(mapping.file, b), expand(mapping.dataset, b), mapping.from, mapping.to};
      one.to[open_end - mapping.to.begin()] = {.start = open_end->start + b * open_end->stride,
                                               .block = open_end->block};
      plan(one);
    }
  }

  const OpenedSource& open_source(const Mapping& mapping) {
    const auto [place, added] =
        known_.try_emplace({mapping.file, mapping.dataset}, OpenedSource{dataset_.sources.size()});
    if (!added) return place->second;
    const std::size_t depth = shared_.ancestors.size();
    try {
      const Dataset& dataset = open_member(mapping);
      dataset_.sources.push_back(dataset.source);
      nesting_ = std::max(nesting_, dataset.nesting);
      if (seen_.insert(&dataset).second) files_.insert(dataset.files.begin(), dataset.files.end());
      if (details_.empty()) details_ = "; the first: " + dataset.details;
    } catch (const Error& error) {
      if (shared_.refused) throw;
      place->second.problem = error.what();
    }
    shared_.ancestors.resize(depth);
    return place->second;
  }

  const Dataset& open_member(const Mapping& mapping) {
    const Object holder = mapping.file == "."
                              ? object_
                              : Object::root(find_linked_file(object_.file(), mapping.file));
    const Object object = holder.at("/" + mapping.dataset);
    const std::string identity = object.identity();
    if (std::ranges::count(shared_.ancestors, identity) > 0) {
      // The search for a file that has moved can find another file of the same name.
      if (Path(mapping.file).is_absolute() && !is_file(mapping.file))
        fail(ErrorKind::not_found, "{} is missing.", mapping.file);
      shared_.refuse(ErrorKind::corrupt, fmt::format("{} in {} is made from itself.", object.path(),
                                                     object.file().native()));
    }
    const auto require_nesting = [this, depth = std::ssize(shared_.ancestors)](int more) {
      if (depth + more <= most_nesting) return;
      shared_.refuse(ErrorKind::unsupported,
                     fmt::format("virtual datasets are nested deeper than the limit of {}. Copy "
                                 "one of them into a plain one.",
                                 most_nesting));
    };
    if (const auto found = shared_.opened.find(identity); found != shared_.opened.end()) {
      require_nesting(found->second.nesting);
      return found->second;
    }
    if (const auto found = shared_.problems.find(identity); found != shared_.problems.end())
      throw Error(ErrorKind::corrupt, found->second);
    try {
      const Storage storage = object.storage();
      if (storage.is_virtual) require_nesting(1);
      return shared_.opened[identity] = storage.is_virtual
                                            ? resolve_virtual(object, storage, shared_)
                                            : open_stored(object, storage, shared_.unwritten);
    } catch (const Error& error) {
      shared_.problems[identity] = error.what();
      throw;
    }
  }

  void plan(const Mapping& mapping) {
    ResolvedMapping link{.to = resolve(mapping.to, dataset_.layout.shape)};
    const OpenedSource& known = open_source(mapping);
    link.problem = known.problem;
    if (known.problem.empty()) {
      const Shape& shape = dataset_.sources[known.index]->layout().shape;
      link.problem =
          fmt::format("{} in {} is smaller or of another shape than the virtual dataset expects.",
                      mapping.dataset, mapping.file);
      link.from = resolve(mapping.from, shape);
      if (fit(link.from, mapping.from, count_selected(link.to), shape)) {
        link.from = resolve(link.from, shape);  // This checks the new selection.
        link.source = known.index;
      }
    }
    const Index pieces = count_pieces(link.source ? link.from : link.to, link.to);
    shared_.spend(shared_.pieces, pieces, most_pieces, "separate pieces");
    if (link.source) {
      const Source::Layout& source = dataset_.sources[*link.source]->layout();
      if (is_complex(source.dtype) != is_complex(dataset_.layout.dtype) ||
          (is_complex(source.dtype) && source.dtype != dataset_.layout.dtype)) {
        fail(ErrorKind::unsupported, "the virtual dataset is {}, but {} in {} is {}.",
             dtype_name(dataset_.layout.dtype), mapping.dataset, mapping.file,
             dtype_name(source.dtype));
      }
      shared_.spend(shared_.comparisons, pieces * std::ssize(source.gaps), most_comparisons,
                    "pieces times gaps in their sources");
    }
    links_.push_back(std::move(link));
  }

  void add(const ResolvedMapping& link) {
    if (!link.source) {
      for (const Box& box : boxes_of(link.to)) add_gap(box, link.problem);
      return;
    }
    const Source::Layout& source = dataset_.sources[*link.source]->layout();
    for (Piece& piece : pair_up(link.from, link.to)) {
      piece.source = *link.source;
      const Box wanted = piece.to_source(piece.box);
      const auto lack = [&](const Box& box, const std::string& cause) {
        const Box part = intersect(box, wanted);
        if (!part.empty()) add_gap(piece.from_source(part), cause);
        return !part.empty();
      };
      for (int axis = 0; axis < rank; ++axis)
        lack(wanted.with(axis, {source.shape[axis], wanted.end[axis]}), link.problem);
      for (const Gap& gap : source.gaps) {
        if (lack(gap.box, gap.cause))
          shared_.spend(shared_.inherited_gaps, 1, most_inherited_gaps, "gaps from its sources");
      }
      dataset_.pieces.push_back(piece);
    }
  }

  /// An unlimited selection, or one of a whole dataset, has the size that its source happens to
  /// have. This lengthens it to `count` voxels, so that what an aborted scan lacks becomes a gap.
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
    const Box real = intersect(box, Box::of(dataset_.layout.shape));
    if (real.empty()) return;
    std::vector<Gap>& gaps = dataset_.layout.gaps;
    const int axis = dataset_.first_axis;
    if (!gaps.empty() && gaps.back().cause == cause &&
        gaps.back().box.end[axis] == real.begin[axis] &&
        gaps.back().box.with(axis, {}) == real.with(axis, {})) {
      gaps.back().box.end[axis] = real.end[axis];
    } else {
      gaps.push_back({real, cause});
    }
  }

  /// The fill value is intended between a detector's modules, but not in place of whole frames.
  void find_unmapped_frames() {
    const int axis = dataset_.first_axis;
    const Box all = Box::of(dataset_.layout.shape);
    std::vector<Range> covered{{all.end[axis], all.end[axis]}};
    for (const Piece& piece : dataset_.pieces) covered.push_back(piece.box.range(axis));
    for (const Gap& gap : dataset_.layout.gaps) covered.push_back(gap.box.range(axis));
    std::ranges::sort(covered, {}, &Range::begin);
    Index reached = 0;
    for (const Range& range : covered) {
      add_gap(all.with(axis, {reached, range.begin}), "the virtual dataset names no source there.");
      reached = std::max(reached, range.end);
    }
  }

  void describe_gaps() {
    if (!is_top_) return;
    for (Gap& gap : dataset_.layout.gaps) {
      const auto [begin, end] = gap.box.range(dataset_.first_axis);
      gap.cause = fmt::format("{} cannot be read: {}",
                              end - begin > 1 ? fmt::format("frames {}-{}", begin, end - 1)
                                              : fmt::format("frame {}", begin),
                              gap.cause);
      if (shared_.unwritten == Unwritten::refuse)
        gap.cause += phrase(" Restore that, or pass `skip_frames={}:{}`.", begin, end);
    }
  }

  const Object& object_;
  SharedResolution& shared_;
  bool is_top_;
  int nesting_ = 0;  ///< The nesting of the deepest source.
  std::vector<ResolvedMapping> links_;
  std::set<const Dataset*> seen_;
  VirtualDataset dataset_;
  std::map<std::pair<std::string, std::string>, OpenedSource> known_;
  std::set<Path> files_;
  std::string details_;
};

Dataset resolve_virtual(const Object& object, const Storage& storage, SharedResolution& shared) {
  if (storage.element_size != item_size(storage.dtype))
    fail(ErrorKind::unsupported, "virtual datasets of strings are not read.");
  return Resolver(object, storage, shared).finish(static_cast<int>(storage.shape.size()));
}

}  // namespace

Dataset open_virtual(const Object& object, const Storage& storage, Unwritten unwritten) {
  SharedResolution shared{unwritten};
  return resolve_virtual(object, storage, shared);
}

}  // namespace voxmill::hdf5
