#include "formats/nexus/nexus.h"

#include <map>
#include <numbers>
#include <set>

#include "base/error.h"
#include "formats/nexus/beam.h"
#include "formats/nexus/data_exchange.h"
#include "formats/nexus/scan_angles.h"
#include "hdf5/dataset.h"
#include "volume/units.h"

namespace voxmill {
namespace {

using Members = std::vector<const Member*>;

/// A message names at most so many of the series that could be meant.
constexpr std::size_t most_named_series = 8;

bool mentions(std::string_view text, std::initializer_list<std::string_view> words) {
  const std::string lower = to_lower(text);
  return std::ranges::any_of(
      words, [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

std::optional<double> degrees_in(std::string_view text) {
  const std::string unit = to_lower(text);
  if (unit == "deg" || unit == "degree" || unit == "degrees" || unit == "\u00B0") return 1;
  if (unit == "rad" || unit == "radian" || unit == "radians") return 180 / std::numbers::pi;
  return unit == "mrad" ? std::optional(0.18 / std::numbers::pi) : std::nullopt;
}

std::string paths_of(const Members& members) {
  std::vector<std::string> paths;
  for (const Member* member : members) paths.push_back(member->path);
  return fmt::to_string(fmt::join(paths, ", "));
}

std::vector<Index> shape_of(const Member& member) {
  return member.object ? member.object->numeric_shape().value_or(std::vector<Index>{0})
                       : std::vector<Index>{0};
}

Index size_of(const Member& member) {
  Index size = 1;
  for (const Index length : shape_of(member))
    size = std::min(size * std::min(length, gibibyte), gibibyte);
  return size;
}

const hdf5::Object& object_of(const Member& member) {
  if (!member.object) fail(ErrorKind::not_found, "{}", member.problem);
  return *member.object;
}

std::vector<double> numbers_of(const Member& member, double factor = 1) {
  std::vector<double> values =
      naming(member.path, [&] { return hdf5::read_numbers(object_of(member)); });
  for (double& value : values) value *= factor;
  return values;
}

class ScanFinder {
 public:
  explicit ScanFinder(const std::vector<Member>& members) : members_(members) {
    for (const Member& member : members) {
      by_path_.emplace(member.path, &member);
      if (member.name() != "image_key") continue;
      for (std::string path = member.path; !path.empty() && above_keys_.insert(path).second;)
        path.resize(path.rfind('/'));
      above_keys_.emplace();
    }
  }

  std::optional<FoundScan> find(const std::string& inner) {
    const Member* const data = choose_frames(inner);
    if (data == nullptr) return std::nullopt;
    found_.data = data->path;
    count_ = shape_of(*data).at(0);
    if (count_ > hdf5::most_numbers) {
      fail(ErrorKind::unsupported, "{} has {} frames, and the limit for a scan is {}.", data->path,
           count_, hdf5::most_numbers);
    }
    detector_ = data->parent();
    entry_ = entry_of(*data);
    found_.record.kinds.assign(count_, FrameKind::projection);
    if (is_exchange(*data)) {
      read_exchange();
    } else {
      read_nexus(*data);
    }
    read_beam(members_, is_exchange(*data) ? detector_.substr(0, detector_.rfind('/')) : entry_,
              detector_, found_.record);
    return std::move(found_);
  }

 private:
  const Member* at(const std::string& path) const {
    const auto found = by_path_.find(path);
    return found == by_path_.end() ? nullptr : found->second;
  }

  std::string class_of(const std::string& path) const {
    const Member* const member = at(path);
    return member != nullptr ? member->nexus_class : "";
  }

  template <class Wanted>
  Members select(std::string_view group, const Wanted& wanted) const {
    Members found;
    for (const Member& member : members_) {
      if (is_below(member.path, group) && wanted(member)) found.push_back(&member);
    }
    return found;
  }

  std::string entry_of(const Member& member) const {
    std::string path = member.parent();
    while (path.rfind('/') != 0 && !path.empty() && !mentions(class_of(path), {"entry"}))
      path.resize(path.rfind('/'));
    return mentions(class_of(path), {"entry"}) || at(path + "/instrument") != nullptr ? path : "";
  }

  bool is_exchange(const Member& data) const {
    return data.path.starts_with("/exchange") || at(data.parent() + "/data_white") != nullptr;
  }

  /// Rates how likely a member is to hold a scan's frames, from 0 for not at all to 3.
  int likelihood(const Member& member) const {
    if (member.name() != "data" || (member.object && shape_of(member).size() != 3)) return 0;
    const bool keyed = at(member.parent() + "/image_key") != nullptr || is_exchange(member);
    const std::string holder = class_of(member.parent());
    const bool shown =
        !keyed && holder == "NXdata" && member.object && above_keys_.contains(entry_of(member));
    return (keyed ? 2 : 0) + (holder == "NXdetector" || shown ? 1 : 0);
  }

  const Member* choose_frames(const std::string& inner) {
    Members all = select(inner, [&](const Member& member) { return likelihood(member) > 0; });
    // Of several paths to the same frames, the deepest is that of the entry made for tomography.
    std::ranges::stable_sort(all, std::greater(), [&](const Member* member) {
      return std::pair(likelihood(*member), std::ranges::count(member->path, '/'));
    });
    Members whole;
    std::set<std::string> seen;
    for (const Member* member : all) {
      if (!member->object || !seen.insert(member->object->identity()).second) continue;
      if (whole.empty() || likelihood(*member) == likelihood(*whole[0]) ||
          entry_of(*member) != entry_of(*whole[0]))
        whole.push_back(member);
    }
    if (!whole.empty())
      std::erase_if(whole, [keyed = likelihood(*whole[0]) > 1, this](const Member* member) {
        return keyed && likelihood(*member) == 1;
      });
    if (whole.size() > 1) {
      fail(ErrorKind::mismatch, "there are several scans: {}. Name one after the file, as in ::{}.",
           paths_of(whole), whole[0]->parent());
    }
    if (!all.empty() && (whole.empty() || likelihood(*whole[0]) < likelihood(*all[0]) - 1)) {
      std::vector<std::string> problems;
      for (const Member* member : all) {
        if (!member->object && likelihood(*member) == likelihood(*all[0]))
          problems.push_back(member->problem);
      }
      fail(ErrorKind::not_found, "the frames cannot be read: {}", fmt::join(problems, " "));
    }
    for (const Member* member : all) {
      if (!member->object && likelihood(*member) == 3 && entry_of(*member) != entry_of(*whole[0])) {
        found_.notes.push_back(make_warning("other_scan_unreadable",
                                            "{} is taken, as another scan cannot be read: {}",
                                            whole[0]->path, member->problem));
      }
    }
    return whole.empty() ? nullptr : whole[0];
  }

  bool is_per_frame(const Member& member) const {
    return shape_of(member).size() <= 2 && size_of(member) == count_;
  }

  /// Returns the one series among `candidates` that has a value for each frame. Copies count as
  /// one.
  FrameValues choose_series(const Members& candidates, double (*factor)(const hdf5::Object&),
                            std::string_view what, std::vector<Remark>& notes) const {
    Members different;
    std::vector<std::vector<double>> series;
    std::string reason;
    for (const Member* member : candidates) {
      if (series.size() == most_named_series) break;
      try {
        const bool of_projections =
            what == "angles" &&
            size_of(*member) == std::ranges::count(found_.record.kinds, FrameKind::projection);
        if (!is_per_frame(*member) && !of_projections && member->object) {
          if (size_of(*member) > 1)
            reason = fmt::format("{} has {} values for {} frames.", member->path, size_of(*member),
                                 count_);
          continue;
        }
        std::vector<double> values = numbers_of(*member, factor(object_of(*member)));
        if (std::ssize(values) != count_) values = found_.record.spread(values);
        if (std::ranges::none_of(values, [](double value) { return std::isfinite(value); }))
          continue;
        const auto same = [&](const std::vector<double>& other) {
          return std::ranges::equal(values, other,
                                    [](double a, double b) { return !(a < b || a > b); });
        };
        if (std::ranges::any_of(series, same)) continue;
        series.push_back(std::move(values));
        different.push_back(member);
      } catch (const Error& error) {
        reason = error.what();
      }
    }
    if (series.size() == 1) return {std::move(series[0]), different[0]->path};
    if (series.size() > 1) reason = fmt::format("they could be any of {}.", paths_of(different));
    if (!reason.empty())
      notes.push_back(make_warning(fmt::format("{}_unknown", what),
                                   "the {0} are not known: {1} To name them, pass `{0}=`.", what,
                                   reason));
    return {};
  }

  /// A list is tried only if those before it held no series at all, not even an unusable one.
  FrameValues first_series(const std::vector<Members>& lists, double (*factor)(const hdf5::Object&),
                           std::string_view what, std::vector<Remark>& notes) const {
    for (const Members& list : lists) {
      FrameValues series = choose_series(list, factor, what, notes);
      if (!series.values.empty() || !notes.empty()) return series;
    }
    return {};
  }

  void read_angles(const std::vector<Members>& lists) {
    ScanRecord& record = found_.record;
    FrameValues angles = first_series(lists, to_degrees, "angles", record.angle_notes);
    const bool has_unit = angles.values.empty() || !units_of(object_of(*at(angles.origin))).empty();
    take_angles(record, std::move(angles), has_unit);
  }

  void read_exchange() {
    ScanRecord& record = found_.record;
    record.layout = "Data Exchange";
    read_angles({select(detector_, [](const Member& member) { return member.name() == "theta"; })});
    // A scan that was planned with even steps may have been taken otherwise, so theta goes first.
    if (record.stated_angles().values.empty() && record.angle_notes.empty()) {
      try {
        take_angles(record, read_exchange_rotation(members_, detector_, count_), true);
      } catch (const Error& error) {
        record.angle_notes.push_back(make_warning(
            "angles_unknown", "the angles are not known: {} To name them, pass `angles=`.",
            error.what()));
      }
    }
    read_exchange_parts(members_, detector_, found_);
  }

  void read_keys() {
    const Member* keys = at(detector_ + "/image_key");
    if (keys == nullptr) {
      const Members others = select(entry_, [&](const Member& member) {
        return member.name() == "image_key" && is_per_frame(member);
      });
      if (others.empty()) return;
      keys = others[0];
    }
    const std::vector<double> values = numbers_of(*keys);
    if (std::ssize(values) != count_) {
      fail(ErrorKind::corrupt, "{} has {} values for the {} of {}.", keys->path, values.size(),
           counted(count_, "frame"), found_.data);
    }
    if (const auto unset = std::ranges::find_if(values, [](double key) { return std::isnan(key); });
        unset != values.end()) {
      found_.notes.push_back(
          make_warning("image_keys_unwritten",
                       "{} was never written for some frames, from {} on. They are left out.",
                       keys->path, unset - values.begin()));
    }
    const Member* const control = at(keys->path + "_control");
    const std::vector<double> controls = control != nullptr ? numbers_of(*control) : values;
    if (control != nullptr && controls.size() != values.size())
      fail(ErrorKind::corrupt, "{} has {} values for {}.", control->path, controls.size(),
           counted(count_, "frame"));
    for (Index i = 0; i < count_; ++i) {
      const double key = std::isnan(values[i]) ? 3 : values[i];
      if (!(key >= -1 && key <= 3 && key == std::round(key))) {
        fail(ErrorKind::corrupt,
             "frame {} has the image_key {}, which is none of 0 (projection), 1 (flat), 2 (dark) "
             "and 3 (invalid).",
             i, key);
      }
      const bool aligns = key == -1 || (key == 0 && controls[i] == -1);
      found_.record.kinds[i] =
          aligns ? FrameKind::alignment : static_cast<FrameKind>(static_cast<int>(key));
    }
  }

  /// Reads an optional field. A fault in it must not keep the frames from being read.
  std::optional<double> single_number(const std::string& path) const {
    const Member* const member = at(path);
    if (member == nullptr || size_of(*member) != 1) return std::nullopt;
    try {
      return numbers_of(*member)[0];
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  Dimension read_pixel_size(const std::string& group, char letter, std::string_view name) const {
    const std::string path = fmt::format("{}/{}_{}", group, letter, name);
    const double value = seven_digits(single_number(path).value_or(0));
    if (!(value > 0 && std::isfinite(value))) return {letter};
    return {letter, value, 0, length_unit(units_of(object_of(*at(path)))).value_or("")};
  }

  /// The size at the sample is preferred, since optics or a cone beam magnify it onto the detector.
  void read_pixel_sizes() {
    found_.y = read_pixel_size(detector_, 'y', "pixel_size");
    found_.x = read_pixel_size(detector_, 'x', "pixel_size");
    const double aspect = found_.y.scale && found_.x.scale && found_.y.unit == found_.x.unit
                              ? found_.y.scale.value_or(1) / found_.x.scale.value_or(1)
                              : 1;
    for (const auto& [group, name] : {std::pair(entry_ + "/sample", "pixel_size"),
                                      std::pair(detector_, "magnified_pixel_size")}) {
      Dimension y = read_pixel_size(group, 'y', name);
      Dimension x = read_pixel_size(group, 'x', name);
      if (!y.scale && !x.scale) continue;
      // Both axes are magnified alike.
      if (!y.scale) y = {'y', seven_digits(x.scale.value_or(1) * aspect), 0, x.unit};
      if (!x.scale) x = {'x', seven_digits(y.scale.value_or(1) / aspect), 0, y.unit};
      found_.y = std::move(y);
      found_.x = std::move(x);
      return;
    }
  }

  /// The nxtomo package writes a flip as half a turn of the detector, named after its axis.
  void read_flips() {
    const auto is_set = [&](const char* name) {
      return single_number(detector_ + name).value_or(0) > 0;
    };
    const auto turns_about = [&](char axis) {
      const std::string path = fmt::format("{}/transformations/r{}", detector_, axis);
      const auto angle = single_number(path);
      if (!angle) return false;
      const double degrees = *angle * degrees_in(units_of(object_of(*at(path)))).value_or(1);
      return std::abs(std::abs(degrees) - 180) < 0.01;
    };
    // Files that do not name their system have the ESRF's, with the beam along x and z upwards.
    const Member* const entry = at(entry_);
    const bool mcstas =
        entry != nullptr && entry->object &&
        mentions(object_of(*entry).text_attribute("NeXus_Coordinate_System"), {"mcstas"});
    const bool both = turns_about(mcstas ? 'z' : 'x');
    found_.record.flipped_left_right =
        is_set("/x_flipped") || turns_about(mcstas ? 'y' : 'z') != both;
    found_.record.flipped_up_down = is_set("/y_flipped") || turns_about(mcstas ? 'x' : 'y') != both;
  }

  void read_exposures() {
    const Member* const times = at(detector_ + "/count_time");
    if (times == nullptr) return;
    if (size_of(*times) != 1 && !is_per_frame(*times)) {
      found_.notes.push_back(make_warning("exposures_unused",
                                          "{} is not a time for each frame, and is not used. {}",
                                          times->path, times->problem));
      return;
    }

    std::vector<double> values =
        numbers_of(*times, seconds_in(units_of(object_of(*times))).value_or(1));
    // Some beamlines write the field without filling it.
    if (std::ranges::none_of(values, [](double value) { return value > 0; })) return;
    values.resize(count_, values[0]);
    found_.record.exposures = {std::move(values), times->path};
  }

  void read_nexus(const Member& data) {
    ScanRecord& record = found_.record;
    record.layout = likelihood(data) > 1 && data.path.ends_with("/instrument/detector/data")
                        ? "NXtomo"
                        : "NeXus";
    read_keys();
    read_exposures();
    read_pixel_sizes();
    read_flips();

    const auto turns = [&](const Member& member) {
      const std::string holder = class_of(member.parent());
      const bool reading = holder == "NXpositioner"
                               ? member.name() == "value"
                               : holder == "NXdetector" || holder == "NXsample";
      if (!reading || !is_per_frame(member) || count_ == 0) return false;
      const std::string_view names =
          std::string_view(member.path)
              .substr(holder == "NXpositioner" ? member.parent().rfind('/')
                                               : member.parent().size());
      if (!mentions(names, {"theta", "omega", "angle", "rot"}) &&
          !degrees_in(units_of(object_of(member))))
        return false;
      // Other motors stand still, but for the noise of their encoders.
      const auto [low, high] = std::ranges::minmax(
          numbers_of(member, degrees_in(units_of(object_of(member))).value_or(1)));
      return high - low > 1;
    };
    const auto is_named = [](const Member& member) { return member.name() == "rotation_angle"; };
    read_angles(
        {select(entry_ + "/sample", is_named), select(entry_, is_named), select(entry_, turns)});

    const auto is_current = [&](const Member& member) {
      const std::string holder = class_of(member.parent());
      return (holder == "NXsource" && member.name() == "current") ||
             (holder == "NXmonitor" && member.name() == "data" && member.path != entry_ &&
              mentions(member.parent().substr(entry_.size()), {"current"}));
    };
    record.currents =
        first_series({select(entry_ + "/control/data", [](const Member&) { return true; }),
                      select(entry_, is_current)},
                     to_milliamperes, "currents", record.current_notes);
  }

  const std::vector<Member>& members_;
  std::map<std::string, const Member*> by_path_;
  std::set<std::string> above_keys_;  ///< The paths that have an image_key at or below them.
  FoundScan found_;
  Index count_ = 0;
  std::string detector_;
  std::string entry_;
};

}  // namespace

std::optional<FoundScan> find_scan(const std::vector<Member>& members, const std::string& inner) {
  return ScanFinder(members).find(inner);
}

std::string units_of(const hdf5::Object& object) {
  const std::string units = object.text_attribute("units");
  return units.empty() ? object.text_attribute("unit") : units;
}

double to_degrees(const hdf5::Object& angles) {
  const std::string unit = units_of(angles);
  const auto factor = unit.empty() ? 1 : degrees_in(unit);
  if (!factor)
    fail(ErrorKind::mismatch, "{} is in '{}', which is no unit of angle.", angles.path(), unit);
  return *factor;
}

double to_milliamperes(const hdf5::Object& currents) {
  const std::string unit = to_lower(units_of(currents));
  if (unit == "ka" || unit.starts_with("kiloamp")) return 1e6;
  return unit == "a" || unit.starts_with("amp") ? 1e3 : 1;
}

}  // namespace voxmill
