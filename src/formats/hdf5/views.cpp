#include "formats/hdf5/views.h"

#include <set>

#include "base/error.h"
#include "formats/gaps.h"
#include "hdf5/dataset.h"

namespace voxmill {
namespace {

/// The views lie along the first two axes. A reader keeps only the last one open.
class ViewsSource final : public Source {
 public:
  ViewsSource(Layout layout, std::vector<SourcePtr> views)
      : Source(std::move(layout)), views_(std::move(views)) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<ViewsReader>(*this);
  }

 private:
  class ViewsReader final : public Reader {
   public:
    explicit ViewsReader(const ViewsSource& source) : source_(source) {}

    void read(const View& out, Worker& worker) override {
      const Shape& shape = source_.layout().shape;
      const Grid grid{{1, 1, shape[axis_z], shape[axis_y], shape[axis_x]}};
      for_each_position(grid.cells(out.box), [&](const Shape& index) {
        const SourcePtr& held = source_.views_[index[0] * shape[1] + index[1]];
        if (!held) return source_.require(out.box);  // This throws.
        const Source& view = *held;
        if (open_ != &view) {
          reader_ = view.open_reader();
          open_ = &view;
        }
        const Box box = intersect(grid.box(index), out.box);
        View part = out.sub(box).moved_to(box.with(0, {}).with(1, {}).begin);
        part.dtype = view.layout().dtype;
        read_box(view, *reader_, part, worker);
      });
    }

   private:
    const ViewsSource& source_;
    const Source* open_ = nullptr;
    std::unique_ptr<Reader> reader_;
  };

  std::vector<SourcePtr> views_;
};

/// Makes the layout suit one more view, which lies in `place`.
void add_view(Source::Layout& layout, const Source::Layout& view, const Box& place) {
  layout.raw = layout.raw && view.raw;
  for (const int axis : spatial_axes)
    layout.grain[axis] =
        std::min(std::max(layout.grain[axis], view.grain[axis]), layout.shape[axis]);
  layout.needs = {std::max(layout.needs.scratch, view.needs.scratch),
                  std::max(layout.needs.heap, view.needs.heap)};
  layout.shared_bytes = std::max(layout.shared_bytes, view.shared_bytes);
  for (const Gap& gap : view.gaps)
    layout.gaps.push_back(
        {intersect(gap.box.with(0, place.range(0)).with(1, place.range(1)), place), gap.cause});
}

std::string describe_view(const StoredView& view) {
  return fmt::format("{} is {} {}", view.path, fmt::join(std::span(view.shape).last(3), " x "),
                     dtype_name(view.dtype));
}

}  // namespace

StoredView open_view(const hdf5::Object& dataset) {
  if (dataset.numeric_shape().value_or(std::vector<Index>()).size() != 3)
    fail(ErrorKind::corrupt, "{} is no dataset of numbers along z, y and x.", dataset.path());
  hdf5::Dataset opened = hdf5::open_dataset(dataset, hdf5::Unwritten::fill);
  const Source::Layout& layout = opened.source->layout();
  if (product(layout.shape) == 0) fail(ErrorKind::corrupt, "{} is empty.", dataset.path());
  return {opened.source,           layout.shape,  layout.dtype, std::move(opened.details),
          std::move(opened.files), dataset.path()};
}

StoredImage stack_views(std::string_view format, std::vector<StoredView> views, Index channels) {
  const auto first =
      std::ranges::find_if(views, [](const StoredView& view) { return view.source != nullptr; });
  if (first == views.end())
    fail(ErrorKind::corrupt, "it holds none of the voxels that it describes.");
  const Index times = std::ssize(views) / channels;
  Source::Layout layout{.shape = first->shape, .dtype = first->dtype, .raw = true};
  std::string letters = "zyx";
  for (const auto& [letter, length] : {std::pair{'c', channels}, {'t', times}}) {
    if (length == 1) continue;
    letters.insert(0, 1, letter);
    layout.shape.at(rank - letters.size()) = length;
  }
  check_size(layout.shape, item_size(layout.dtype));

  std::vector<SourcePtr> sources;
  std::set<Path> files;
  for (const StoredView& view : views) {
    const Index outer = std::ssize(sources) / layout.shape[1];
    const Index inner = std::ssize(sources) % layout.shape[1];
    const Box place = Box::of(layout.shape).with(0, {outer, outer + 1}).with(1, {inner, inner + 1});
    sources.push_back(view.source);
    if (!view.source) {
      layout.gaps.push_back(
          {place, phrase("the planes {} were never written. Leave them out with `crop=`, or "
                         "have zeros in their place with `skip_broken`.",
                         describe_ranges(place, layout.shape, letters))});
      continue;
    }
    if (view.shape != first->shape || view.dtype != first->dtype) {
      fail(
          ErrorKind::mismatch,
          "{}, but {}. To read one view alone, name its dataset after the HDF5 file, as in '::{}'.",
          describe_view(view), describe_view(*first), view.path);
    }
    add_view(layout, view.source->layout(), place);
    files.insert(view.files.begin(), view.files.end());
  }
  StoredImage image{
      .format = "hdf5",
      .details = fmt::format(
          "{}, {}; {}", format,
          views.size() == 1 ? first->path : counted(std::ssize(views), "dataset"), first->details),
      .source = std::make_shared<ViewsSource>(std::move(layout), std::move(sources)),
      .files = {files.begin(), files.end()}};
  for (const char letter : letters) image.dimensions.push_back({letter});
  return image;
}

std::optional<hdf5::Object> find_member(hdf5::Object object,
                                        std::initializer_list<std::string_view> steps) {
  for (const std::string_view step : steps) {
    if (!object.is_group() || !object.has(std::string(step))) return std::nullopt;
    object = object.at(step);
  }
  return object;
}

std::optional<Index> number_after(std::string_view prefix, std::string_view name) {
  const Index number =
      name.starts_with(prefix) ? to_integer(name.substr(prefix.size())).value_or(-1) : -1;
  return number >= 0 && number <= std::numeric_limits<std::int32_t>::max() ? std::optional(number)
                                                                           : std::nullopt;
}

std::vector<Index> numbered_members(const hdf5::Object& group, std::string_view prefix) {
  std::vector<Index> numbers;
  if (!group.is_group()) return numbers;
  check_view_count(group.count_members(), 1);
  for (const std::string& name : group.names(most_views)) {
    if (const auto number = number_after(prefix, name)) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

void check_view_count(Index times, Index channels) {
  if (times > most_views / channels) {
    fail(ErrorKind::unsupported, "it has {} of {}, and the limit is {} datasets for an image.",
         counted(times, "time"), counted(channels, "channel"), most_views);
  }
}

}  // namespace voxmill
