#include "formats/pattern/arranged_image.h"

#include <set>

#include "base/error.h"
#include "engine/parallel.h"
#include "formats/gaps.h"
#include "formats/pattern/fitting_files.h"
#include "formats/pattern/joined_source.h"
#include "text/dates.h"
#include "volume/units.h"

namespace voxmill {
namespace {

/// The sources of an image's files are kept up to these counts. Those of more files are opened
/// again when they are read. Only that of a TIFF which the engine reads itself is known to be
/// small, and to hold no descriptor.
constexpr std::size_t most_kept_tiffs = 16384;
constexpr std::size_t most_kept_others = 16;

std::string describe_voxels(const Info& info) {
  return fmt::format("{} {}", info.format(info.shape), dtype_name(info.dtype));
}

struct EvenSteps {
  double origin = 0;
  double step = 0;
};

/// Returns nothing unless the known values go up or down in steps that are about even.
std::optional<EvenSteps> fit_even_steps(const std::vector<std::optional<double>>& values) {
  std::vector<std::pair<double, double>> known;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (const std::optional<double> value = values[i]) known.emplace_back(i, *value);
  }
  if (known.size() < 2) return std::nullopt;
  const auto [first_index, first_value] = known.front();
  const double step = (known.back().second - first_value) / (known.back().first - first_index);
  const double origin = first_value - step * first_index;
  const auto is_in_step = [&](const std::pair<double, double>& each) {
    return std::abs(origin + step * each.first - each.second) < 0.2 * std::abs(step);
  };
  if (!std::ranges::all_of(known, is_in_step)) return std::nullopt;
  return EvenSteps{origin, step};
}

/// Opens the files of an image one after the other, and collects what they say.
class ImageJoiner {
 public:
  ImageJoiner(const Arrangement& arrangement, const Arrangement::Image& image,
              const OpenOptions& options)
      : arrangement_(arrangement),
        files_(image.files),
        options_(options),
        parts_{.counts = arrangement.counts},
        channels_(arrangement.counts[axis_c]),
        heights_(arrangement.counts[axis_z]),
        dates_(arrangement.counts[axis_t]) {
    image_.image_name = image.title;
    for (const Arrangement::File& file : files_) names_.insert(path_of(file).native());
  }

  StoredImage join() {
    for (const Arrangement::File& file : files_)
      add(file, open_input(path_of(file), {.axes = options_.axes}));
    add_missing_files();
    set_dimensions();
    set_channels();
    image_.details += fmt::format(", in each of {}", counted(std::ssize(files_), "file"));
    parts_.open = make_opener();
    image_.source = permuted(make_joined_source(std::move(parts_)),
                             inverse(canonical_order(image_.dimensions)));
    return std::move(image_);
  }

 private:
  Path path_of(const Arrangement::File& file) const { return arrangement_.folder / file.name; }

  bool is_named(int axis) const { return arrangement_.pattern.has(static_cast<NamePart>(axis)); }

  void add(const Arrangement::File& file, Opened opened) {
    const Info& info = opened.volume.info();
    StoredImage& stored = opened.stored;
    require_one_image(file, stored);
    if (parts_.cells.empty()) begin(info, stored);
    require_alike(file, info);
    const Source::Layout& layout = opened.volume.source().layout();
    parts_.add(file.cell, layout);
    const Shape corner = parts_.box_of(file.cell).begin;
    for (Gap gap : layout.gaps) {
      for (int axis = 0; axis < rank; ++axis) {
        gap.box.begin[axis] += corner[axis];
        gap.box.end[axis] += corner[axis];
      }
      parts_.layout.gaps.push_back({gap.box, fmt::format("{}: {}", file.name, gap.cause)});
    }
    const bool is_small =
        (stored.format == "tiff" || stored.format == "ome-tiff") && !stored.keeps_file_open;
    if (files_.size() <= (is_small ? most_kept_tiffs : most_kept_others))
      sources_.push_back(opened.volume.shared_source());
    const Shape place = Box::of(parts_.counts).position(file.cell);
    if (channels_[place[axis_c]].empty()) channels_[place[axis_c]] = info.channels;
    if (place[axis_t] == 0 && !heights_[place[axis_z]])
      heights_[place[axis_z]] = depth_of(info, stored).translation;
    if (place[axis_c] == 0 && place[axis_z] == 0)
      dates_[place[axis_t]] = seconds_of_date(info.acquired);
    for (const Remark& note : stored.notes) {
      // Planes that were split off a stack need no warning when they are stacked again.
      if (note.code != "split_off_plane" && told_.insert(note.code).second)
        image_.notes.push_back(about(file.name, note));
    }
    const std::set<Path> own(stored.files.begin(), stored.files.end());
    image_.files.insert(image_.files.end(), own.begin(), own.end());
  }

  static Dimension dimension_of(const Info& info, int axis) {
    const Axis& own = info.axes.at(axis);
    const bool is_stated = own.scale != 1 || !own.unit.empty();
    return {axis_names[axis], is_stated ? std::optional(own.scale) : std::nullopt, own.translation,
            own.unit};
  }

  static Dimension depth_of(const Info& info, const StoredImage& stored) {
    return info.axes[axis_z].present ? dimension_of(info, axis_z) : stored.plane_z;
  }

  void begin(const Info& info, const StoredImage& stored) {
    first_ = info;
    depth_ = depth_of(info, stored);
    image_.format = stored.format;
    image_.details = stored.details;
    image_.label = stored.label;
    image_.acquired = stored.acquired;
    if (is_named(axis_z) && info.shape[axis_z] > 1 && options_.axes.empty()) {
      fail({ErrorKind::mismatch, "axis_in_names_and_files"},
           "the names count along z, and {} holds {} planes itself. Say what the axes of each file "
           "are, as with `axes=cyx`.",
           files_[0].name, info.shape[axis_z]);
    }
  }

  void require_one_image(const Arrangement::File& file, const StoredImage& stored) const {
    if (!stored.images.empty()) {
      fail(ErrorKind::mismatch, "{} holds {} images. Convert it by itself, without the pattern.",
           file.name, stored.images.size());
    }
    const Path path = path_of(file);
    for (const Path& other : stored.files) {
      if (other == path || !names_.contains(other.native())) continue;
      fail({ErrorKind::mismatch, "files_of_one_set"},
           "the metadata of {} joins it with {} already. Name one of the files, without the "
           "pattern, and its set is read.",
           file.name, other.filename().native());
    }
  }

  void require_alike(const Arrangement::File& file, const Info& info) const {
    if (info.shape != first_.shape || info.dtype != first_.dtype) {
      const bool is_smaller = info.byte_count() <= first_.byte_count();
      const std::string& first = files_[0].name;
      fail({ErrorKind::mismatch, "files_differ"},
           "{} is {}, but {} is {}, and all files must be alike. {}", file.name,
           describe_voxels(info), first, describe_voxels(first_),
           is_smaller ? advise_ignoring(file.name, first) : advise_ignoring(first, file.name));
    }
    for (const int axis : {axis_y, axis_x}) {
      const Axis& own = info.axes.at(axis);
      const Axis& usual = first_.axes.at(axis);
      const auto ratio = length_ratio(own.unit, usual.unit);
      if (options_.voxel_size.empty() && ratio &&
          std::abs(own.scale * *ratio / usual.scale - 1) > 0.02) {
        fail({ErrorKind::mismatch, "pixel_sizes_differ"},
             "{} states another pixel size than {}. To join them all the same, pass `voxel_size=`.",
             file.name, files_[0].name);
      }
    }
  }

  /// Makes a gap of each run of places along z that have no file.
  void add_missing_files() {
    const Box places = Box::of(parts_.counts);
    const Index planes = parts_.counts[axis_z];
    Shape shape = first_.shape;
    for (int axis = 0; axis < rank; ++axis) shape[axis] *= parts_.counts[axis];
    auto next = parts_.cells.begin();
    for (Index cell = 0; cell < places.size();) {
      if (next != parts_.cells.end() && *next == cell) {
        ++next;
        ++cell;
        continue;
      }
      const Index end =
          std::min(next == parts_.cells.end() ? places.size() : *next, round_up(cell + 1, planes));
      const Box box{parts_.box_of(cell).begin, parts_.box_of(end - 1).end};
      std::array<std::string, 3> texts;
      for (const int axis : {axis_t, axis_c, axis_z})
        texts.at(axis) = arrangement_.texts.at(axis)[places.position(cell).at(axis)];
      parts_.layout.gaps.push_back(
          {box, phrase("the planes {} are missing, as there is no file such as {}. Have zeros in "
                       "their place with `skip_broken`, or leave them out with `crop=`.",
                       describe_ranges(box, shape, axis_names),
                       arrangement_.pattern.with_texts(files_[0].name, texts))});
      cell = end;
    }
  }

  /// Takes the spacing of single planes from the heights at which they were taken, if those are
  /// even.
  void measure_depth() {
    const auto line = fit_even_steps(heights_);
    if (!line || depth_.unit.empty() || first_.shape[axis_z] > 1) return;
    if (!depth_.scale) depth_.scale = seven_digits(std::abs(line->step));
    // A scale is positive, so for a stack that was taken downwards the axis points down.
    depth_.translation = line->step > 0 ? line->origin : -line->origin;
  }

  /// Returns the seconds between time points by their names, or else by their files' dates.
  std::optional<double> measure_time_step() const {
    if (first_.shape[axis_t] > 1) return std::nullopt;
    if (arrangement_.time_step) return arrangement_.time_step;
    const auto line = fit_even_steps(dates_);
    if (!line || line->step < 0.001 || !first_.axes[axis_t].unit.empty()) return std::nullopt;
    return std::round(1000 * line->step) / 1000;
  }

  void set_dimensions() {
    measure_depth();
    for (int axis = 0; axis < rank; ++axis) {
      if (!first_.axes.at(axis).present && !(axis <= axis_z && is_named(axis))) continue;
      Dimension dimension = axis == axis_z ? depth_ : dimension_of(first_, axis);
      dimension.letter = axis_names[axis];
      // Without a spacing, the axis counts planes, and a height means nothing along it.
      if (axis == axis_z && !dimension.scale) dimension.translation = 0;
      if (const auto step = axis == axis_t ? measure_time_step() : std::nullopt)
        dimension = {'t', step, 0, "second"};
      image_.dimensions.push_back(std::move(dimension));
    }
  }

  /// A word in the names is the channel's name. A number leaves it the name that its files give.
  void set_channels() {
    const Index each = first_.shape[axis_c];
    std::set<std::string> stated;
    for (std::vector<Channel>& own : channels_) {
      own.resize(each);
      stated.insert(own[0].name);
    }
    // Files that were saved one by one all call their channel the same, and give it one colour.
    const bool are_alike = channels_.size() > 1 && stated.size() == 1;
    const bool have_one_colour =
        channels_.size() > 1 && std::ranges::all_of(channels_, [&](const auto& own) {
          return own[0].colour == channels_[0][0].colour;
        });
    for (std::size_t c = 0; c < channels_.size(); ++c) {
      const std::string word = valid_utf8(arrangement_.texts[axis_c][c]);
      const auto number = to_integer(word);
      for (Index i = 0; i < each; ++i) {
        Channel channel = channels_[c][i];
        if (each > 1 && channels_.size() > 1) {
          channel.name =
              fmt::format("{} {}", word, channel.name.empty() ? fmt::to_string(i) : channel.name);
        } else if (each == 1 && !word.empty()) {
          if (are_alike) channel.name.clear();
          if (have_one_colour) channel.colour.reset();
          // A number as high as this is a wavelength, which people know the channel by.
          if (!number || (channel.name.empty() && *number >= 300)) channel.name = word;
        }
        image_.channels.push_back(std::move(channel));
      }
    }
  }

  std::function<SourcePtr(Index)> make_opener() {
    if (sources_.size() == files_.size()) {
      parts_.layout.shared_bytes *= std::ssize(sources_);
      return [sources = std::move(sources_)](Index part) { return sources[part]; };
    }
    parts_.layout.needs.heap += std::exchange(parts_.layout.shared_bytes, 0);
    return [folder = std::filesystem::absolute(arrangement_.folder), files = files_,
            axes = options_.axes, layout = parts_.layout](Index part) {
      const Path path = folder / files[part].name;
      SourcePtr source = open_input(path, {.axes = axes}).volume.shared_source();
      const Source::Layout& own = source->layout();
      if (own.shape != layout.shape || own.dtype != layout.dtype ||
          own.needs.scratch > layout.needs.scratch)
        fail(ErrorKind::corrupt, "{}: it has changed since it was opened.", path.native());
      return source;
    };
  }

  const Arrangement& arrangement_;
  const std::vector<Arrangement::File>& files_;
  const OpenOptions& options_;
  std::set<std::string> names_;
  StoredImage image_;
  JoinedParts parts_;
  Info first_;
  Dimension depth_;
  std::vector<SourcePtr> sources_;
  std::vector<std::vector<Channel>> channels_;  ///< What the files at each place along c say.
  std::vector<std::optional<double>> heights_;  ///< Where each plane of the first time point lies.
  std::vector<std::optional<double>> dates_;    ///< When each time point began, in seconds.
  std::set<std::string> told_;                  ///< The codes of the notes that are passed on.
};

StoredImage join_image(const Arrangement& arrangement, Index number, const OpenOptions& options) {
  StoredImage image = ImageJoiner(arrangement, arrangement.images[number], options).join();
  if (number == 0)
    image.notes.insert(image.notes.end(), arrangement.notes.begin(), arrangement.notes.end());
  return image;
}

}  // namespace

Opened open_arranged_image(const Arrangement& arrangement, Index image,
                           const OpenOptions& options) {
  return naming(arrangement.address_of(arrangement.images[image]).native(),
                [&] { return interpret(join_image(arrangement, image, options), options); });
}

ArrangementSurvey survey_images(const Arrangement& arrangement, const OpenOptions& options,
                                Context& context) {
  const Index count = std::ssize(arrangement.images);
  ArrangementSurvey survey{.sizes = std::vector<Index>(count)};
  std::vector<std::string> planes(count);
  std::vector<std::uint8_t> has_gaps(count);
  const auto look = [&](Index i, int /*thread*/) {
    try {
      const Chain volume = open_arranged_image(arrangement, i, options).volume;
      const Info& info = volume.info();
      survey.sizes[i] = info.byte_count();
      has_gaps[i] = volume.source().layout().gaps.empty() ? 0 : 1;
      planes[i] =
          fmt::format("{} x {} {}", info.shape[axis_y], info.shape[axis_x], dtype_name(info.dtype));
    } catch (const Error& error) {
      // Whoever converts the image meets the fault again.
      if (!is_fault_of_input(error)) throw;
    }
  };
  for_each_in_parallel(count, context.threads(), look,
                       [&](Index /*done*/) { context.progress("opening", 0, 1); });
  std::map<std::string, Index> images_with;
  Index usual = 0;
  for (Index i = 0; i < count; ++i) {
    if (planes[i].empty()) continue;
    const Index alike = ++images_with[planes[i]];
    if (alike > images_with[planes[usual]]) usual = i;
  }
  for (Index i = 0; i < count; ++i) {
    if (arrangement.kind == "series" || planes[i].empty() || planes[i] == planes[usual]) {
      if (has_gaps[i] != 0) survey.incomplete.push_back(i);
      continue;
    }
    survey.sizes[i] = 0;
    survey.odd[i] = fmt::format(
        "{}: {} has planes of {}, but {} has {}, and all files of a plate must be alike.",
        arrangement.address_of(arrangement.images[i]).native(), arrangement.images[i].files[0].name,
        planes[i], arrangement.images[usual].files[0].name, planes[usual]);
  }
  return survey;
}

StoredImage open_by_pattern(const Path& folder, std::string_view part, const OpenOptions& options) {
  const Arrangement arrangement = arrange_folder(folder, part, options);
  StoredImage image = join_image(arrangement, 0, options);
  if (const auto& images = arrangement.images; images.size() > 1) {
    image.notes.push_back(make_warning(
        "first_image_only",
        "the pattern makes {} images, and only the first is read. convert writes them all; to "
        "choose one, add its key to the folder's name, from ::{} to ::{}.",
        images.size(), images.front().key, images.back().key));
  }
  return image;
}

}  // namespace voxmill
