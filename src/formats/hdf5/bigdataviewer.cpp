#include "formats/hdf5/bigdataviewer.h"

#include "base/error.h"
#include "formats/choices.h"
#include "formats/hdf5/spim_data.h"
#include "formats/hdf5/views.h"
#include "formats/measures.h"
#include "hdf5/dataset.h"
#include "volume/units.h"

namespace voxmill {
namespace {

/// Where the voxels of level 0 lie, along x, y and z and in the unit of their setup.
struct SpimPlacement {
  std::array<double, 3> scale{1, 1, 1};
  std::array<double, 3> translation{};

  /// Whether the two put each voxel of a view of usual size within a tenth of a voxel.
  bool is_near(const SpimPlacement& other) const {
    for (std::size_t i = 0; i < 3; ++i) {
      if (std::abs(scale.at(i) - other.scale.at(i)) > 1e-5 * scale.at(i) ||
          std::abs(translation.at(i) - other.translation.at(i)) > 0.05 * scale.at(i))
        return false;
    }
    return true;
  }
};

SpimPlacement without_registration(const SpimSetup& setup) {
  SpimPlacement placement;
  std::ranges::copy(setup.voxel_size, placement.scale.begin());
  return placement;
}

/// Whether a transform stretches the three axes in the proportions of a voxel's sides.
bool has_proportions_of(const SpimAffine& transform, const std::array<double, 3>& sides) {
  const auto agrees = [&](std::size_t i) {
    return std::abs(transform.at(5 * i) / sides.at(i) * sides[0] / transform[0] - 1) < 0.01;
  };
  return agrees(1) && agrees(2);
}

/// Returns nothing if the transforms rotate, shear or mirror the view.
///
/// The world's unit is not stated. Fiji exports with the voxel size as the first transform,
/// BigStitcher with that size divided by its smallest side, and others with none. So the unit is
/// found by comparing the first transform with the voxel size.
std::optional<SpimPlacement> place_view(const SpimSetup& setup,
                                        const std::vector<SpimAffine>& transforms) {
  SpimPlacement placement = without_registration(setup);
  if (transforms.empty()) return placement;
  SpimAffine all{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0};
  for (const SpimAffine& next : transforms) {
    const SpimAffine before = all;
    for (std::size_t at = 0; at < all.size(); ++at) {
      const std::size_t row = at / 4 * 4;
      all.at(at) = at % 4 == 3 ? before.at(at) : 0;
      for (std::size_t k = 0; k < 3; ++k)
        all.at(at) += before.at(row + k) * next.at(4 * k + at % 4);
    }
  }
  const std::array<double, 3> stated = placement.scale;
  // If the first is only a shift, a later one may bring the voxel size, which must not count twice.
  const bool comes_later =
      !has_proportions_of(transforms.back(), stated) && has_proportions_of(all, stated);
  const SpimAffine& calibration = comes_later ? all : transforms.back();
  // With cubic voxels stated, only the calibration can know that they are not.
  const bool is_cubic = stated[0] == stated[1] && stated[1] == stated[2];
  for (std::size_t i = 0; i < 3; ++i) {
    const double diagonal = all.at(5 * i);
    for (std::size_t k = 0; k < 3; ++k) {
      if (k != i && std::abs(all.at(4 * i + k)) > 1e-7 * diagonal) return std::nullopt;
    }
    const std::size_t along = is_cubic ? 0 : i;
    const double unit = setup.voxel_size.empty() ? 1 : stated.at(along) / calibration.at(5 * along);
    placement.scale.at(i) = diagonal * unit;
    placement.translation.at(i) = all.at(4 * i + 3) * unit;
    if (!(diagonal > 0 && unit > 0) ||
        !std::isfinite(placement.scale.at(i) + placement.translation.at(i)))
      return std::nullopt;
  }
  return placement;
}

/// Returns the sides that a transform gives to a voxel, or nothing if it shears or flattens it.
std::optional<std::vector<double>> voxel_sides_after(const SpimAffine& transform) {
  const auto dot = [&](std::size_t i, std::size_t k) {
    return transform.at(i) * transform.at(k) + transform.at(4 + i) * transform.at(4 + k) +
           transform.at(8 + i) * transform.at(8 + k);
  };
  std::vector<double> sides;
  for (std::size_t i = 0; i < 3; ++i) sides.push_back(std::sqrt(dot(i, i)));
  for (std::size_t i = 0; i < 3; ++i) {
    const std::size_t k = (i + 1) % 3;
    if (!std::isnormal(sides[i]) || std::abs(dot(i, k)) > 1e-3 * sides[i] * sides[k])
      return std::nullopt;
  }
  return sides;
}

/// A size of 1 1 1 is what writers state when they are given none. With a unit of length, the
/// first transform then has the true size, since Fiji, pybdv and MoBIE map to that unit.
///
/// BigStitcher instead counts in the smallest side of all setups. So a transform that only does
/// that confirms the stated size.
void take_sizes_from_registrations(SpimData& data) {
  double smallest = 1;
  std::map<Index, SpimSetup*> unsized;
  for (SpimSetup& setup : data.setups) {
    for (const double side : setup.voxel_size) smallest = std::min(smallest, side);
    if (setup.voxel_size == std::vector<double>{1, 1, 1} && length_unit(setup.unit))
      unsized[setup.id] = &setup;
  }
  const auto confirms = [&](double side) { return std::abs(side * smallest - 1) < 1e-4; };
  for (const auto& [view, transforms] : data.registrations) {
    if (transforms.empty() || data.missing.contains(view)) continue;
    const auto setup = unsized.extract(view.second);
    if (setup.empty()) continue;
    const auto sides = voxel_sides_after(transforms.back());
    if (sides && !std::ranges::all_of(*sides, confirms)) setup.mapped()->voxel_size = *sides;
  }
}

std::string setup_group(Index setup) {
  return fmt::format("s{:02}", setup);
}

class SpimSequence {
 public:
  SpimSequence(SpimData data, Path xml) : data_(std::move(data)), xml_(std::move(xml)) {
    // Setups are the channels of one image if they agree in all else.
    using Key = std::tuple<std::map<std::string, Index>, std::vector<double>, std::vector<double>,
                           std::string>;
    std::map<Key, std::size_t> latest;
    std::set<std::pair<std::size_t, Index>> taken;
    for (std::size_t s = 0; s < data_.setups.size(); ++s) {
      const SpimSetup& setup = data_.setups[s];
      Key key{setup.attributes, setup.size, setup.voxel_size, setup.unit};
      const auto channel = std::get<0>(key).extract("channel");
      // Fiji gives each setup display settings of its own, as an attribute.
      std::get<0>(key).erase("displaysettings");
      const Index c = channel.empty() ? 0 : channel.mapped();
      std::size_t& image = latest.try_emplace(std::move(key), images_.size()).first->second;
      if (taken.contains({image, c})) image = images_.size();
      if (image == images_.size()) images_.emplace_back();
      images_[image].push_back(s);
      taken.emplace(image, c);
    }
    take_sizes_from_registrations(data_);
  }

  Index image_count() const { return std::ssize(images_); }

  StoredImage open(Index number, int level) const {
    const std::vector<std::size_t>& setups = images_[number];
    const hdf5::Object root =
        naming(data_.hdf5_file.native(), [&] { return hdf5::Object::root(data_.hdf5_file); });
    const std::vector<Index> times =
        data_.times.empty() ? numbered_members(root, "t") : data_.times;
    const std::vector<double> factors = factors_of(root, data_.setups[setups[0]]);
    require_level(level, std::ssize(factors) / 3);
    StoredImage image = open_views(root, times, setups, level);
    const SpimPlacement placement = place_image(times, setups, image.notes);
    for (std::size_t k = 0; k < factors.size() / 3; ++k) {
      StoredLevel& stored = image.levels.emplace_back(StoredLevel{fmt::to_string(k)});
      Shape shape = image.source->layout().shape;
      if (std::cmp_not_equal(k, level)) {
        const auto own = shape_of_level(root, times, setups, factors, k);
        if (!own) continue;
        std::ranges::copy(*own, shape.begin() + axis_z);
      }
      stored.dimensions = image.dimensions;
      stored.shape.assign(shape.begin(), shape.end());
      stored.shape.erase(stored.shape.begin(), stored.shape.end() - std::ssize(image.dimensions));
      apply_placement(stored.dimensions, data_.setups[setups[0]], placement, &factors[3 * k]);
    }
    image.dimensions = image.levels[level].dimensions;
    image.image_name = name_of(number);
    return image;
  }

  /// Opens one view at its voxel size, without its registration.
  StoredImage open_alone(const hdf5::Object& root, Index time, Index setup, Index level) const {
    const auto found = std::ranges::find(data_.setups, setup, &SpimSetup::id);
    const SpimSetup own = found == data_.setups.end() ? SpimSetup{setup} : *found;
    StoredImage image = stack_views("BigDataViewer", {view(root, time, own, level)}, 1);
    if (const auto factors = factors_of(root, own); level < std::ssize(factors) / 3)
      apply_placement(image.dimensions, own, without_registration(own), &factors[3 * level]);
    return image;
  }

 private:
  /// Returns how much larger each level's voxels are along x, y and z.
  static std::vector<double> factors_of(const hdf5::Object& root, const SpimSetup& setup) {
    constexpr std::size_t most_levels = 64;
    const auto table = find_member(root, {setup_group(setup.id), "resolutions"});
    if (!table) return {1, 1, 1};
    std::vector<double> factors = hdf5::read_numbers(*table);
    const auto is_factor = [](double factor) { return factor > 0 && std::isfinite(factor); };
    if (factors.empty() || factors.size() % 3 != 0 || factors.size() > 3 * most_levels ||
        !std::ranges::all_of(factors, is_factor))
      fail(ErrorKind::corrupt, "{} is not three factors for each of up to {} levels.",
           table->path(), most_levels);
    return factors;
  }

  static std::optional<hdf5::Object> find_cells(const hdf5::Object& root, Index time,
                                                const SpimSetup& setup, Index level) {
    return find_member(
        root, {fmt::format("t{:05}", time), setup_group(setup.id), fmt::to_string(level), "cells"});
  }

  static StoredView view(const hdf5::Object& root, Index time, const SpimSetup& setup,
                         Index level) {
    const auto cells = find_cells(root, time, setup, level);
    if (!cells) return {};
    StoredView own = open_view(*cells);
    // Java has no unsigned shorts, so they are stored as signed ones. They are signed only if the
    // setup says so.
    const auto group = find_member(root, {setup_group(setup.id)});
    if (own.dtype == DType::int16 && !(group && group->text_attribute("dataType") == "int16"))
      own.dtype = DType::uint16;
    return own;
  }

  StoredImage open_views(const hdf5::Object& root, const std::vector<Index>& times,
                         const std::vector<std::size_t>& setups, int level) const {
    check_view_count(std::ssize(times), std::ssize(setups));
    std::vector<StoredView> views;
    for (const Index time : times) {
      for (const std::size_t s : setups) {
        const SpimSetup& setup = data_.setups[s];
        views.push_back(data_.missing.contains({time, setup.id}) ? StoredView()
                                                                 : view(root, time, setup, level));
      }
    }
    StoredImage image = stack_views("BigDataViewer", std::move(views), std::ssize(setups));
    image.files.push_back(data_.hdf5_file);
    if (!xml_.empty()) image.files.push_back(xml_);
    for (const std::size_t s : setups) {
      const SpimSetup& setup = data_.setups[s];
      if (level > 0 && !has_level_of(root, setup, factors_of(root, data_.setups[setups[0]]), level))
        fail(ErrorKind::mismatch,
             "at level {} the channels have different resolutions. Read level 0.", level);
      const auto channel = setup.attributes.find("channel");
      image.channels.push_back({channel == setup.attributes.end() ? "" : own_name(*channel)});
    }
    return image;
  }

  /// Whether the setup has this level with the same factors.
  static bool has_level_of(const hdf5::Object& root, const SpimSetup& setup,
                           const std::vector<double>& factors, std::size_t level) {
    const std::vector<double> own = factors_of(root, setup);
    return own.size() > 3 * level && std::ranges::equal(std::span(own).subspan(3 * level, 3),
                                                        std::span(factors).subspan(3 * level, 3));
  }

  /// Returns the lengths along z, y and x, or nothing unless all channels have the level.
  std::optional<std::vector<Index>> shape_of_level(const hdf5::Object& root,
                                                   const std::vector<Index>& times,
                                                   const std::vector<std::size_t>& setups,
                                                   const std::vector<double>& factors,
                                                   std::size_t level) const {
    for (const std::size_t s : setups) {
      if (!has_level_of(root, data_.setups[s], factors, level)) return std::nullopt;
    }
    for (const Index time : times) {
      const auto cells = find_cells(root, time, data_.setups[setups[0]], static_cast<Index>(level));
      auto shape = cells ? cells->numeric_shape() : std::nullopt;
      if (shape && shape->size() == 3) return shape;
    }
    return std::nullopt;
  }

  /// An image has one place, which is that of its first view.
  SpimPlacement place_image(const std::vector<Index>& times, const std::vector<std::size_t>& setups,
                            std::vector<Remark>& notes) const {
    std::optional<SpimPlacement> first;
    bool differ = false;
    for (const Index time : times) {
      for (const std::size_t s : setups) {
        const SpimSetup& setup = data_.setups[s];
        const auto found = data_.registrations.find({time, setup.id});
        if (found == data_.registrations.end() || data_.missing.contains(found->first)) continue;
        const auto own = place_view(setup, found->second);
        if (!own) {
          notes.push_back(
              make_warning("registration_not_applied",
                           "the registration of setup {} at time {} rotates, shears or mirrors it, "
                           "which is not applied. "
                           "The voxels are read as they are stored, at their own size.",
                           setup.id, time));
          return first.value_or(without_registration(setup));
        }
        differ = differ || (first && !first->is_near(*own));
        if (!first) first = own;
      }
    }
    if (differ) {
      notes.push_back(make_warning("registrations_differ",
                                   "its times or channels have registrations of their own. The "
                                   "voxels are read as they are stored, "
                                   "and the position and size of the first hold for all."));
    }
    return first.value_or(without_registration(data_.setups[setups[0]]));
  }

  /// A coarser voxel lies at the centre of those that it stands for.
  static void apply_placement(std::vector<Dimension>& dimensions, const SpimSetup& setup,
                              const SpimPlacement& placement, const double* factors) {
    for (std::size_t i = 0; i < 3; ++i) {
      Dimension& dimension = dimensions[dimensions.size() - 1 - i];
      set_spacing(dimension, placement.scale.at(i) * factors[i], setup.unit);
      dimension.translation =
          placement.translation.at(i) + placement.scale.at(i) * (factors[i] - 1) / 2;
    }
  }

  /// Returns the name of an attribute's value, unless that is only its id.
  std::string own_name(const std::pair<const std::string, Index>& attribute) const {
    const auto found = data_.names.find(attribute);
    return found == data_.names.end() || found->second == fmt::to_string(attribute.second)
               ? ""
               : found->second;
  }

  /// Names an image by the attributes that set it apart, as in "angle 90 tile 3".
  std::string name_of(Index number) const {
    const SpimSetup& setup = data_.setups[images_[number][0]];
    std::vector<std::string> words;
    for (const auto& attribute : setup.attributes) {
      const auto differs = [&](const SpimSetup& other) {
        const auto found = other.attributes.find(attribute.first);
        return found == other.attributes.end() || *found != attribute;
      };
      if (attribute.first == "channel" || attribute.first == "displaysettings" ||
          std::ranges::none_of(data_.setups, differs))
        continue;
      const std::string name = own_name(attribute);
      words.push_back(fmt::format("{} {}", attribute.first,
                                  name.empty() ? fmt::to_string(attribute.second) : name));
    }
    return words.empty() && images_[number].size() == 1 ? setup.name
                                                        : fmt::to_string(fmt::join(words, " "));
  }

  SpimData data_;
  Path xml_;
  std::vector<std::vector<std::size_t>> images_;  ///< Each has the places of its setups in `data_`.
};

StoredImage open_sequence(SpimSequence sequence, std::optional<Index> image, int level) {
  const auto shared = std::make_shared<const SpimSequence>(std::move(sequence));
  return choose_image(shared->image_count(), image,
                      [shared, level](Index number) { return shared->open(number, level); });
}

/// Reads the XML file that has the HDF5 file's name, or else lists the setups that that one holds.
SpimSequence sequence_of(const hdf5::Object& root) {
  const Path xml = Path(root.file()).replace_extension(".xml");
  if (is_file(xml) && is_spim_data(File::open(xml).read_start(kibibyte))) {
    SpimData data = naming(xml.native(), [&] { return read_spim_data(xml); });
    data.hdf5_file = root.file();
    return {std::move(data), xml};
  }
  SpimData data{.hdf5_file = root.file()};
  std::vector<Index> setups = numbered_members(root, "s");
  if (const auto first = find_member(root, {"t00000"}); first && setups.empty())
    setups = numbered_members(*first, "s");
  for (const Index id : setups) data.setups.push_back({id});
  return {std::move(data), {}};
}

StoredImage open_bigdataviewer_xml(const OpenRequest& request) {
  SpimData data = read_spim_data(request.path);
  if (data.hdf5_file.empty()) {
    fail({ErrorKind::unsupported, "loader_not_read"},
         "it is BigDataViewer's XML for the loader '{:.60}', and only that for HDF5 is read. Save "
         "it as HDF5 with BigStitcher, or name its Zarr or TIFF files themselves.",
         data.loader);
  }
  if (!is_file(data.hdf5_file)) {
    fail(ErrorKind::not_found, "its voxels are in {}, which is missing. Restore it.",
         data.hdf5_file.native());
  }
  return open_sequence({std::move(data), request.path}, request.image, request.options.level);
}

}  // namespace

constinit const Format bigdataviewer_format{
    .name = "BigDataViewer XML",
    .recognises = [](const Path&, std::string_view start) { return is_spim_data(start); },
    .open_file = open_bigdataviewer_xml,
    .inner_name = InnerName::image_number,
    .may_hold_several_images = [](const Path&) { return true; }};

bool is_bigdataviewer(const hdf5::Object& root) {
  // The first setup or the first time may be missing, but hardly both.
  return find_member(root, {"s00", "resolutions"}) || find_member(root, {"s01", "resolutions"}) ||
         find_member(root, {"t00000", "s00", "0", "cells"});
}

StoredImage open_bigdataviewer(const hdf5::Object& root, std::optional<Index> image, int level) {
  return open_sequence(sequence_of(root), image, level);
}

std::optional<StoredImage> open_bigdataviewer_view(const hdf5::Object& root,
                                                   const std::vector<std::string_view>& steps) {
  if (steps.size() != 4 || steps[3] != "cells") return std::nullopt;
  const auto time = number_after("t", steps[0]);
  const auto setup = number_after("s", steps[1]);
  const auto level = number_after("", steps[2]);
  if (!time || !setup || !level || steps[0] != fmt::format("t{:05}", *time) ||
      steps[1] != setup_group(*setup))
    return std::nullopt;
  return sequence_of(root).open_alone(root, *time, *setup, *level);
}

}  // namespace voxmill
