#include "volume/source.h"

namespace voxmill {
namespace {

/// Calls `action(first, count)` for each run of `planes` whose frames follow one another.
template <class Action>
void for_each_consecutive(const std::vector<Index>& frames, Range planes, const Action& action) {
  for (Index first = planes.begin, end = first; first < planes.end; first = end) {
    end = first + 1;
    while (end < planes.end && frames[end] == frames[end - 1] + 1 && frames[first] >= 0) ++end;
    if (frames[first] >= 0) action(first, end - first);
  }
}

class FramesReader final : public Reader {
 public:
  FramesReader(const Source& all, const std::vector<Index>& frames)
      : all_(all), frames_(frames), reader_(all.open_reader()) {}

  void read(const View& out, Worker& worker) override {
    for_each_consecutive(frames_, out.box.range(axis_z), [&](Index first, Index count) {
      const View part = out.sub(out.box.with(axis_z, {first, first + count}));
      read_box(all_, *reader_, part.moved_to(part.box.with(axis_z, {frames_[first], 0}).begin),
               worker);
    });
  }

 private:
  const Source& all_;
  const std::vector<Index>& frames_;
  std::unique_ptr<Reader> reader_;
};

class FramesSource final : public Source {
 public:
  FramesSource(SourcePtr all, std::vector<Index> frames)
      : Source(layout_of(all->layout(), frames)),
        all_(std::move(all)),
        frames_(std::move(frames)) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<FramesReader>(*all_, frames_);
  }

  StoredBox stored_box(const Box& box) const override {
    if (box.empty()) return {};
    return all_->stored_box(box.with(axis_z, {std::max<Index>(frames_[box.begin[axis_z]], 0),
                                              frames_[box.end[axis_z] - 1] + 1}));
  }

 private:
  static Layout layout_of(Layout layout, const std::vector<Index>& frames) {
    layout.shape[axis_z] = std::ssize(frames);
    layout.memory.reset();
    const auto plane = [&](Index frame) {
      return std::ranges::lower_bound(frames, frame) - frames.begin();
    };
    for (Gap& gap : layout.gaps)
      gap.box = gap.box.with(axis_z, {plane(gap.box.begin[axis_z]), plane(gap.box.end[axis_z])});
    return layout;
  }

  SourcePtr all_;
  std::vector<Index> frames_;
};

}  // namespace

SourcePtr select_frames(SourcePtr source, std::vector<Index> frames) {
  return std::make_shared<FramesSource>(std::move(source), std::move(frames));
}

}  // namespace voxmill
