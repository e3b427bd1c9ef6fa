#include "statistics/surveys.h"

#include <cstring>

#include "base/error.h"

namespace voxmill {
namespace {

// Questions and answers pass only between processes of one version, so they are plain bytes.

enum class Kind : std::uint8_t { extremes, values, keys, ranges, bins };

struct Question {
  Kind kind = Kind::extremes;
  Index channel = -1;
  Index size = 0;  ///< The number of counters, or of bins.
  bool has_range = false;
  std::array<double, 4> limits{};  ///< The histogram's range, and the data's.
};

template <class T>
std::string pack(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

template <class T>
std::vector<T> unpack(std::string_view bytes, std::size_t least = 0) {
  if (bytes.size() % sizeof(T) != 0 || bytes.size() / sizeof(T) < least)
    fail(ErrorKind::corrupt, "a part's message is damaged. Do all workers have the same voxmill?");
  std::vector<T> values(bytes.size() / sizeof(T));
  if (!values.empty()) std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
  return values;
}

void ask(const Surveyor& surveyor, Question question, const std::string& more,
         const std::function<void(std::string_view)>& take) {
  question.channel = surveyor.channel;
  surveyor.spread(pack<Question>({&question, 1}) + more, take);
}

std::vector<Index> ask_counts(const Surveyor& surveyor, const Question& question,
                              const std::string& more, Index size) {
  std::vector<Index> total(size);
  ask(surveyor, question, more, [&](std::string_view answer) {
    const auto counts = unpack<Index>(answer, size);
    std::ranges::transform(total, counts, total.begin(), std::plus());
  });
  return total;
}

/// The box that a part measures, which is whole grains along one axis. It may be empty.
Box share_of(const Chain& volume, const Part& part) {
  const Shape& shape = volume.info().shape;
  Shape grains{};
  for (int axis = 0; axis < rank; ++axis) {
    const Index input = volume.input_range(axis, {0, shape[axis]}).size();
    grains[axis] = std::min(ceil_div(input, volume.source().layout().grain[axis]), shape[axis]);
  }
  // The first axis that is long enough is cut, since such parts lie together in files.
  const Index enough = std::min<Index>(std::ranges::max(grains), 4 * Index{part.count});
  const auto axis = static_cast<int>(
      std::ranges::find_if(grains, [&](Index n) { return n >= enough; }) - grains.begin());
  const Index grain = volume.source().layout().grain[axis];
  const Index length = volume.only_crops() ? grain : ceil_div(shape[axis], grains[axis]);
  const auto edge = [&](Index i) {
    return std::min(ceil_div(shape[axis], length) * i / part.count * length, shape[axis]);
  };
  return Box::of(shape).with(axis, {edge(part.index), edge(part.index + 1)});
}

}  // namespace

Chain channel_of(const Chain& volume, Index channel) {
  const Info& info = volume.info();
  return volume.then(make_slice(info, Box::of(info.shape).with(axis_c, {channel, channel + 1})));
}

Extremes survey_extremes(const Surveyor& surveyor) {
  Extremes all;
  if (surveyor.spread) {
    ask(surveyor, {Kind::extremes}, "",
        [&](std::string_view answer) { all.add(unpack<Extremes>(answer, 1)[0]); });
    return all;
  }
  surveyor.survey<Extremes>(
      0, [&](const View& voxels, Extremes& own) { own.add(device_of(voxels).extremes(voxels)); },
      [&](const Extremes& own) { all.add(own); });
  return all;
}

ValueCounts survey_values(const Surveyor& surveyor) {
  const DType dtype = surveyor.volume.info().dtype;
  if (surveyor.spread) {
    ValueCounts all(dtype);
    ask(surveyor, {Kind::values}, "",
        [&](std::string_view answer) { all.add(ValueCounts(dtype, unpack<Index>(answer))); });
    return all;
  }
  const ValueCounter counter(dtype, surveyor.context);
  surveyor.pass(counter.sink);
  return counter.result();
}

KeySummary survey_keys(const Surveyor& surveyor) {
  KeySummary total{{}, {}};
  const auto add = [&](KeySummary& own) {
    total.extremes.add(own.extremes);
    for (std::size_t top = 0; top < total.sums.size(); ++top) total.sums[top].add(own.sums[top]);
    if (total.sums.empty()) total.sums = std::move(own.sums);
  };
  if (surveyor.spread) {
    ask(surveyor, {Kind::keys}, "", [&](std::string_view answer) {
      const Extremes extremes = unpack<Extremes>(answer.substr(0, sizeof(Extremes)), 1)[0];
      KeySummary own{unpack<KeySums>(answer.substr(sizeof(Extremes))), extremes};
      own.sums.resize(top_count);
      add(own);
    });
    return total;
  }
  const auto look = [&](const View& voxels, KeySummary& own) {
    own.extremes.add(device_of(voxels).extremes(voxels));
    sum_keys(device_of(voxels), voxels, own.sums);
  };
  surveyor.survey<KeySummary>(top_count * Index{sizeof(KeySums)}, look, add);
  return total;
}

std::vector<Index> survey_ranges(const Surveyor& surveyor, const std::vector<KeyRange>& ranges,
                                 Index size) {
  if (surveyor.spread)
    return ask_counts(surveyor, {.kind = Kind::ranges, .size = size}, pack<KeyRange>(ranges), size);
  return surveyor.count(size, [&](const View& voxels, std::span<Index> own) {
    count_keys(device_of(voxels), voxels, ranges, own);
  });
}

std::vector<Index> survey_bins(const Surveyor& surveyor, const HistogramOptions& options,
                               double least, double greatest) {
  const Bins bins(options, least, greatest);
  const Index size = bins.binning().counters();
  if (surveyor.spread) {
    const auto [low, high] = options.range.value_or(std::pair(0, 0));
    return ask_counts(surveyor,
                      {.kind = Kind::bins,
                       .size = options.bins,
                       .has_range = options.range.has_value(),
                       .limits = {low, high, least, greatest}},
                      options.spacing, size);
  }
  std::vector<Index> counts =
      surveyor.count(counters_per_value * size, [&](const View& voxels, std::span<Index> own) {
        count_bins(device_of(voxels), voxels, bins.binning(), own);
      });
  for (Index i = size; i < std::ssize(counts); ++i) counts[i % size] += counts[i];
  counts.resize(size);
  return counts;
}

std::string answer_survey(const Surveyor& surveyor, std::string_view question, const Part& part) {
  const Question asked = unpack<Question>(question.substr(0, sizeof(Question)), 1)[0];
  const std::string_view more = question.substr(sizeof(Question));
  Chain volume = surveyor.volume;
  if (asked.channel >= 0) volume = channel_of(volume, asked.channel);
  if (product(volume.info().shape) > 0)
    volume = volume.then(make_slice(volume.info(), share_of(volume, part)));
  const Surveyor own{volume, surveyor.context, surveyor.name};
  if (asked.kind == Kind::values) return pack<Index>(survey_values(own).counts());
  if (asked.kind == Kind::ranges)
    return pack<Index>(survey_ranges(own, unpack<KeyRange>(more), asked.size));
  if (asked.kind == Kind::bins) {
    HistogramOptions options{asked.size, std::nullopt, std::string(more)};
    if (asked.has_range) options.range = {asked.limits[0], asked.limits[1]};
    return pack<Index>(survey_bins(own, options, asked.limits[2], asked.limits[3]));
  }
  const KeySummary summary =
      asked.kind == Kind::keys ? survey_keys(own) : KeySummary{{}, survey_extremes(own)};
  return pack<Extremes>({&summary.extremes, 1}) + pack<KeySums>(summary.sums);
}

}  // namespace voxmill
