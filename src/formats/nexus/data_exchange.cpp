#include "formats/nexus/data_exchange.h"

#include "base/error.h"
#include "hdf5/dataset.h"
#include "volume/units.h"

namespace voxmill {
namespace {

/// The optional fields of a file. One that cannot be read counts as absent.
class ExchangeFields {
 public:
  struct Number {
    double value = 0;
    std::string path;
    hdf5::Object object;
  };

  ExchangeFields(const std::vector<Member>& members, const std::string& exchange)
      : members_(members), top_(exchange.substr(0, exchange.rfind('/'))) {}

  /// `path` starts at the group above the exchange group.
  const Member* find(std::string_view path) const {
    const auto found = std::ranges::find(members_, top_ + std::string(path), &Member::path);
    return found == members_.end() ? nullptr : &*found;
  }

  std::vector<double> numbers(std::string_view path) const {
    const Member* const member = find(path);
    if (member == nullptr || !member->object) return {};
    try {
      return hdf5::read_numbers(*member->object);
    } catch (const Error& error) {
      if (!is_fault_of_input(error)) throw;
      return {};
    }
  }

  /// Returns the number in the first of `names` in `group` that holds one. areaDetector may repeat
  /// it for each frame.
  std::optional<Number> number(std::string_view group,
                               const std::vector<std::string>& names) const {
    for (const std::string& name : names) {
      const std::string path = fmt::format("{}/{}", group, name);
      const Member* const member = find(path);
      if (member == nullptr || !member->object || !member->object->numeric_shape()) continue;
      const std::vector<double> values = numbers(path);
      if (!values.empty() && std::isfinite(values[0]))
        return Number{values[0], member->path, *member->object};
    }
    return std::nullopt;
  }

  /// Returns a string of a fixed length, in lower case.
  std::string text(std::string_view path) const {
    std::string letters;
    for (const double code : numbers(path)) {
      if (!(code > 0 && code < 128)) break;
      letters += static_cast<char>(code);
    }
    return to_lower(trim(letters));
  }

 private:
  const std::vector<Member>& members_;
  std::string top_;
};

/// Places each flat or dark at the projection with its angle, or one beyond the last projection.
/// The search continues from the frame before, as a scan may pass an angle twice.
std::vector<Index> positions_by_angle(const std::vector<double>& own,
                                      const std::vector<double>& projections) {
  const Index count = std::ssize(projections);
  const double beyond = count > 1 ? 2 * projections.back() - projections[count - 2] : 180;
  std::vector<Index> positions;
  for (std::size_t i = 0; i < own.size(); ++i) {
    const auto distance = [&](Index at) {
      return std::abs((at < count ? projections[at] : beyond) - own[i]);
    };
    Index best = i > 0 ? positions.back() : 0;
    for (Index at = best + 1; at <= count && (i == 0 || own[i] != own[i - 1]); ++at) {
      if (distance(at) < distance(best)) best = at;
    }
    positions.push_back(best);
  }
  return positions;
}

/// `kind` is "flat" or "dark", and `suffix` is how the names of its datasets end.
FramesApart read_exchange_frames(const ExchangeFields& fields, const std::string& exchange,
                                 const ScanRecord& record, const std::string& kind,
                                 std::string_view suffix) {
  FramesApart apart;
  const std::string group = fmt::format("/process/acquisition/{}_fields", kind);
  if (const auto value = fields.number(group, {kind + "_field_value", "value"});
      value && (kind == "dark" || value->value > 0)) {
    apart.value = value->value;
    apart.value_origin = value->path;
  }
  const std::string own = exchange.substr(std::min(exchange.rfind('/'), exchange.size()));
  const Member* const frames = fields.find(fmt::format("{}/data_{}", own, suffix));
  if (frames == nullptr) return apart;
  std::vector<Index> shape;
  if (frames->object) {
    shape = frames->object->numeric_shape().value_or(std::vector<Index>{0});
    if (std::ranges::count(shape, 0) > 0) return apart;
  }
  apart.path = frames->path;
  const Index count = std::ssize(record.kinds);
  if (shape.size() != 3 || shape[0] > hdf5::most_numbers || count == 0) return apart;

  const std::string theta = fmt::format("{}/theta_{}", own, suffix);
  std::vector<double> angles = fields.numbers(theta);
  const auto first = fields.number(own, {fmt::format("theta_{}", suffix)});
  if (first && std::ssize(angles) == shape[0]) {
    const double factor =
        units_of(first->object).empty() ? record.degrees_per_unit : to_degrees(first->object);
    for (double& angle : angles) angle *= factor;
    // Without angles, the format has the projections cover half a turn evenly.
    std::vector<double> projections = record.angles.values;
    for (Index i = std::ssize(projections); i < count; ++i)
      projections.push_back(180 * static_cast<double>(i) / static_cast<double>(count));
    apart.positions = positions_by_angle(angles, projections);
    if (apart.positions.front() != apart.positions.back()) return apart;
  }
  // tomoscan takes the stated number before the projections, or after them, or both.
  if (const auto each = fields.number(group, {fmt::format("num_{}_fields", kind), "number"});
      each && 2 * each->value == static_cast<double>(shape[0])) {
    apart.positions.assign(shape[0] / 2, 0);
    apart.positions.resize(shape[0], count);
  }
  return apart;
}

/// tomoscan may give the flats a time of their own. The darks have that of the projections.
void read_exchange_exposures(const ExchangeFields& fields, FoundScan& scan) {
  const std::string detector = "/measurement/instrument/detector";
  const std::string flats = "/process/acquisition/flat_fields";
  const auto usual = fields.number(detector, {"exposure_time"});
  auto other = fields.number(flats, {"flat_exposure_time"});
  if (!other) other = fields.number(detector, {"exposure_time_flat"});
  if (!usual || !other || !(usual->value > 0 && other->value > 0)) return;
  const auto seconds = [](const ExchangeFields::Number& time) {
    return time.value * seconds_in(units_of(time.object)).value_or(1);
  };
  std::string choice = fields.text(flats + "/different_flat_exposure");
  if (choice.empty()) choice = fields.text(detector + "/different_flat_exposure");
  if (choice.empty() && seconds(*usual) != seconds(*other)) {
    scan.notes.push_back(make_warning(
        "flat_exposure_unclear",
        "{} differs from {}, but it cannot be told whether the flats were taken with it. They are "
        "taken to have the exposure time of the projections.",
        other->path, usual->path));
  }
  if (choice != "different") return;
  ScanRecord& record = scan.record;
  record.exposures = {std::vector(record.kinds.size(), seconds(*usual)), usual->path};
  record.flats.exposure = seconds(*other);
  record.darks.exposure = seconds(*usual);
}

/// Returns the pixel size at the sample if the file states it, and otherwise that at the detector.
Dimension read_exchange_pixel(const ExchangeFields& fields, char letter) {
  const auto named = [letter](std::string_view name) {
    return std::vector{fmt::format("detector/{}_{}", name, letter),
                       fmt::format("detector/{}_{}", letter, name)};
  };
  // The format's lengths are meters, and tomoscan's resolution is micrometers.
  const std::array<std::pair<std::vector<std::string>, std::string_view>, 4> choices{
      {{named("actual_pixel_size"), "meter"},
       {{"detection_system/objective/resolution", "objective/resolution"}, "micrometer"},
       {named("pixel_size"), "meter"},
       {{"detector/pixel_size"}, ""}}};
  for (const auto& [names, usual] : choices) {
    const auto size = fields.number("/measurement/instrument", names);
    if (!size || size->value <= 0) continue;
    // No pixel is a centimeter wide, so such a number is in some other unit.
    const std::string_view unit = usual == "meter" && size->value >= 0.01 ? "" : usual;
    return {letter, seven_digits(size->value), 0,
            length_unit(units_of(size->object)).value_or(std::string(unit))};
  }
  return {letter};
}

}  // namespace

FrameValues read_exchange_rotation(const std::vector<Member>& members, const std::string& exchange,
                                   Index count) {
  const ExchangeFields fields(members, exchange);
  for (const char* const group : {"/process/acquisition/rotation", "/process/acquisition/setup"}) {
    const auto start = fields.number(group, {"rotation_start", "start", "rotation_start_angle"});
    const auto step = fields.number(group, {"rotation_step", "step", "angular_step"});
    if (!start || !step) continue;
    if (const auto planned = fields.number(group, {"num_angles"});
        planned && planned->value != static_cast<double>(count)) {
      fail(ErrorKind::mismatch, "{} is {}, but there are {}, and any may have been dropped.",
           planned->path, planned->value, counted(count, "projection"));
    }
    FrameValues angles{.origin = fmt::format("{} and {}", start->path, step->path)};
    const double first = start->value * to_degrees(start->object);
    const double stride = step->value * to_degrees(step->object);
    for (Index i = 0; i < count; ++i)
      angles.values.push_back(first + stride * static_cast<double>(i));
    return angles;
  }
  return {};
}

void read_exchange_parts(const std::vector<Member>& members, const std::string& exchange,
                         FoundScan& scan) {
  const ExchangeFields fields(members, exchange);
  scan.record.flats = read_exchange_frames(fields, exchange, scan.record, "flat", "white");
  scan.record.darks = read_exchange_frames(fields, exchange, scan.record, "dark", "dark");
  read_exchange_exposures(fields, scan);
  scan.y = read_exchange_pixel(fields, 'y');
  scan.x = read_exchange_pixel(fields, 'x');
}

}  // namespace voxmill
