#include "formats/mrc/deltavision.h"

#include "base/bytes.h"
#include "base/error.h"
#include "formats/choices.h"
#include "formats/measures.h"
#include "text/dates.h"
#include "volume/raw.h"

namespace voxmill {
namespace {

// These are two of the header's types of image. The second has a count of its positions.
constexpr Index positions_among_times = 20;
constexpr Index with_panels = 100;

/// The orders of the sections by the header's number, the slowest axis first. The p is the
/// position.
constexpr std::array<std::string_view, 15> section_orders{"pctz", "ptzc", "ptcz", "tcpz", "tpcz",
                                                          "tpzc", "ztpc", "ztcp", "zctp", "tczp",
                                                          "tzcp", "tzpc", "zptc", "zpct", "zcpt"};

/// The places of some numbers among those that the extended header has for each section.
enum class SectionField : std::uint8_t {
  time = 1,
  x = 2,
  y = 3,
  z = 4,
  excitation = 10,
  emission = 11
};

/// Picks some of a file's sections, and spreads them over the first three axes.
class SectionsSource final : public Source {
 public:
  SectionsSource(SourcePtr sections, const Shape& shape, Index first, const Shape& strides)
      : Source({shape, sections->layout().dtype, raw_grain(shape, sections->layout().dtype), true,
                raw_needs}),
        sections_(std::move(sections)),
        first_(first),
        strides_(strides) {}

  std::unique_ptr<Reader> open_reader() const override { return std::make_unique<Picker>(*this); }

 private:
  class Picker final : public Reader {
   public:
    explicit Picker(const SectionsSource& source)
        : source_(source), reader_(source.sections_->open_reader()) {}

    void read(const View& out, Worker& worker) override {
      const Grid planes{{1, 1, 1, out.box.extent(axis_y), out.box.extent(axis_x)}, out.box.begin};
      for_each_position(planes.cells(out.box), [&](const Shape& index) {
        const Box plane = planes.box(index);
        Index section = source_.first_;
        for (int axis = 0; axis < axis_y; ++axis)
          section += plane.begin[axis] * source_.strides_[axis];
        reader_->read(
            out.sub(plane).moved_to({0, 0, section, plane.begin[axis_y], plane.begin[axis_x]}),
            worker);
      });
    }

   private:
    const SectionsSource& source_;
    std::unique_ptr<Reader> reader_;
  };

  SourcePtr sections_;
  Index first_;
  Shape strides_;
};

class DeltaVisionFile {
 public:
  DeltaVisionFile(const OpenRequest& request, const MrcHeader& header, std::string_view bytes,
                  bool big_endian, SourcePtr sections)
      : path_(request.path),
        header_(header),
        bytes_(bytes),
        big_endian_(big_endian),
        sections_(std::move(sections)) {
    const bool has_panels = field<std::int16_t>(160) == with_panels;
    Index times = field<std::uint16_t>(180);
    if (has_panels && (times == 0 || times == 65535)) times = field<std::int32_t>(852);
    const Index panels = has_panels ? field<std::int32_t>(880) : 1;
    // Other programs keep the type and put titles where the count of panels was.
    positions_.size = panels > 1 && panels <= header.size[2] ? panels : 1;
    times = std::clamp<Index>(times, 1, Index{header.size[2]} + 1);
    const Index channels = std::max<Index>(field<std::int16_t>(196), 1);
    const Index sequence = field<std::int16_t>(182);
    const Index stacks = times * channels * positions_.size;
    if (header.size[2] % stacks != 0 || sequence < 0 || sequence >= std::ssize(section_orders)) {
      fail(ErrorKind::corrupt,
           "its DeltaVision header has {} sections in order {}, which are not {} of {}. {}",
           header.size[2], sequence, counted(times * positions_.size, "time"),
           counted(channels, "channel"), export_advice);
    }
    axes_ = {{{times}, {channels}, {header.size[2] / stacks}}};
    order_ = section_orders.at(sequence);
    Index stride = header.size[2];
    for (const char letter : order_) {
      Run& run = letter == 'p' ? positions_ : axes_.at(axis_names.find(letter));
      run.stride = stride /= run.size;
    }
    std::erase(order_, 'p');
    if (positions_.size == 1 && times > 1 && request.options.axes.empty()) find_positions();
  }

  Index position_count() const { return positions_.size; }

  StoredImage open(Index position) const {
    const File file = File::open(path_);
    const Index first = position * positions_.stride;
    StoredImage image{.format = "mrc",
                      .details = fmt::format("DeltaVision, mode {}", header_.mode)};
    std::vector<Run> runs;
    for (const char letter : order_ + "yx") {
      const auto axis = static_cast<int>(axis_names.find(letter));
      const Run run = axis < axis_y ? axes_.at(axis) : Run{header_.size.at(axis_x - axis)};
      if (axis < axis_y && run.size == 1) continue;
      runs.push_back(run);
      Dimension& dimension = image.dimensions.emplace_back(Dimension{letter});
      if (axis == axis_t) {
        const double duration =
            number_of(file, first + (run.size - 1) * run.stride, SectionField::time) -
            number_of(file, first, SectionField::time);
        set_spacing(dimension, duration / static_cast<double>(run.size - 1), "s");
      } else if (axis != axis_c) {
        constexpr std::array stage{SectionField::x, SectionField::y, SectionField::z};
        set_spacing(dimension, header_.cell.at(axis_x - axis), "um");
        set_position(dimension, seven_digits(number_of(file, first, stage.at(axis_x - axis))),
                     "um");
      }
    }
    Shape shape = ones;
    Shape strides{};
    for (std::size_t i = rank - runs.size(); const Run& run : runs) {
      shape.at(i) = run.size;
      strides.at(i++) = run.stride;
    }
    const bool is_whole = shape == sections_->layout().shape;
    if (!is_whole && is_gzipped()) {
      fail(ErrorKind::unsupported,
           "the channels and times of a gzipped DeltaVision file are not read. Unzip it.");
    }
    image.source =
        is_whole ? sections_ : std::make_shared<SectionsSource>(sections_, shape, first, strides);
    for (Index c = 0; c < axes_[axis_c].size; ++c)
      image.channels.push_back(read_channel(file, first, c));
    if (field<std::int16_t>(160) == with_panels)
      image.acquired = date_of_seconds(field<double>(844));
    if (!image.acquired.empty()) image.acquired += 'Z';
    if (has_unclear_positions_) {
      std::string letters;
      for (const Dimension& dimension : image.dimensions) letters += dimension.letter;
      image.doubt = make_warning(
          "positions_among_times",
          "this DeltaVision file holds several stage positions among its times, and does not visit "
          "them in turn. To read them as times, pass `axes={}`.",
          letters);
    }
    return image;
  }

 private:
  /// The length of an axis, and how many sections apart its steps lie.
  struct Run {
    Index size = 1;
    Index stride = 0;
  };

  template <class T>
  T field(std::size_t at) const {
    return load<T>(bytes_of(bytes_).data() + at, big_endian_);
  }

  bool is_gzipped() const { return !sections_->layout().raw; }

  /// Returns 0 if the extended header lacks the number.
  double number_of(const File& file, Index section, SectionField which) const {
    const Index integers = field<std::uint16_t>(128);
    const Index reals = field<std::uint16_t>(130);
    const Index at = 4 * (section * (integers + reals) + integers + static_cast<Index>(which));
    if (is_gzipped() || static_cast<Index>(which) >= reals || at + 4 > header_.extended_bytes)
      return 0;
    std::array<std::byte, 4> stored{};
    file.read(Index{sizeof(MrcHeader)} + at, stored);
    return load<float>(stored.data(), big_endian_);
  }

  Channel read_channel(const File& file, Index first, Index c) const {
    const Index section = first + c * axes_[axis_c].stride;
    Channel channel{.excitation =
                        stated_wavelength(number_of(file, section, SectionField::excitation))};
    // The header has room for five wavelengths.
    if (c < 5) channel.emission = stated_wavelength(field<std::int16_t>(198 + 2 * c));
    if (!channel.emission)
      channel.emission = stated_wavelength(number_of(file, section, SectionField::emission));
    if (channel.emission) channel.name = fmt::format("{:g} nm", *channel.emission);
    return channel;
  }

  /// Files without a count of panels store each visit to a position as a time. A stage that follows
  /// a cell moves too, so places count as one unless they are a tenth of the field apart.
  void find_positions() {
    const File file = File::open(path_);
    Run& times = axes_[axis_t];
    std::vector<std::pair<double, double>> places;
    for (Index t = 0; t < times.size; ++t) {
      places.emplace_back(number_of(file, t * times.stride, SectionField::x),
                          number_of(file, t * times.stride, SectionField::y));
    }
    const double field_of_view = double{header_.cell[0]} * header_.size[0];
    const double near = field_of_view > 0 ? field_of_view / 10 : 1;
    const auto differ = [&](Index a, Index b) {
      return std::hypot(places[a].first - places[b].first, places[a].second - places[b].second) >
             near;
    };
    Index period = 1;
    while (period < times.size && differ(0, period)) ++period;
    bool in_turn = times.size % period == 0;
    for (Index t = 1; t < times.size; ++t)
      in_turn = in_turn && (t < period ? differ(t - 1, t) : !differ(t - period, t));
    const bool comes_back = period > 1 && period < times.size;
    const bool states_several = field<std::int16_t>(160) == positions_among_times;
    has_unclear_positions_ = in_turn ? period == 1 && states_several : comes_back || states_several;
    if (!in_turn) return;
    positions_ = {period, times.stride};
    times = {times.size / period, times.stride * period};
  }

  Path path_;
  MrcHeader header_;
  std::string bytes_;
  bool big_endian_;
  SourcePtr sections_;
  std::string order_;
  std::array<Run, 3> axes_;  ///< They are t, c and z.
  Run positions_;
  bool has_unclear_positions_ = false;
};

}  // namespace

bool is_deltavision(std::string_view bytes, bool big_endian) {
  const auto field = [&](std::size_t at) {
    return load<std::int16_t>(bytes_of(bytes).data() + at, big_endian);
  };
  constexpr Index mark = -16224;
  // An electron microscope's tilt series has this header too, with MRC's meaning.
  const Index image_type = field(160);
  return field(96) == mark && image_type != 1 && image_type != 2 && image_type != 5;
}

DType deltavision_dtype(std::int32_t mode) {
  constexpr std::array<std::pair<std::int32_t, DType>, 7> modes{{
      {0, DType::uint8},
      {1, DType::int16},
      {2, DType::float32},
      {4, DType::complex64},
      {5, DType::int16},
      {6, DType::uint16},
      {7, DType::int32},
  }};
  for (const auto& [known, dtype] : modes) {
    if (known == mode) return dtype;
  }
  fail(ErrorKind::unsupported, "DeltaVision's pixel type {} is not read.", mode);
}

StoredImage open_deltavision(const OpenRequest& request, const MrcHeader& header,
                             std::string_view bytes, bool big_endian, SourcePtr sections) {
  const DeltaVisionFile file(request, header, bytes, big_endian, std::move(sections));
  return choose_image(file.position_count(), request.image,
                      [file](Index position) { return file.open(position); });
}

}  // namespace voxmill
