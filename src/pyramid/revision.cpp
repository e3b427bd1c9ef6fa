#include "pyramid/revision.h"

#include "base/error.h"
#include "formats/ome_zarr/projections.h"
#include "store/guard.h"
#include "zarr/new_array.h"

namespace voxmill {
namespace {

/// The path of the next level: "3" after "2", "s1" after "s0", "scale3/image" after "scale2/image".
std::string next_path(const std::string& last, std::size_t level) {
  constexpr std::string_view digits = "0123456789";
  // The number of a level stands in the first part that has one.
  const std::size_t slash = last.find('/', last.find_first_of(digits));
  const std::size_t end = last.substr(0, slash).find_last_of(digits) + 1;
  const std::size_t begin = last.substr(0, end).find_last_not_of(digits) + 1;
  const auto number = to_integer(last.substr(begin, std::min<std::size_t>(end - begin, 15)));
  return number ? fmt::format("{}{}{}", last.substr(0, begin), *number + 1, last.substr(end))
                : fmt::to_string(level);
}

bool changes_shapes(const PyramidOptions& options) {
  return options.factors || !options.shapes.empty();
}

std::vector<std::string> read_moving(const Store& store) {
  std::vector<std::string> paths;
  if (!store.has(moving_file)) return paths;
  naming(store.name(moving_file), [&] {
    const Json list = Json::parse(store.get_text(moving_file).value_or(""));
    for (const Json& path : list.array("it")) paths.push_back(parse_key(path, "level"));
  });
  return paths;
}

class Reviser {
 public:
  Reviser(const ImageGroup& image, const PyramidOptions& options)
      : image_(image),
        datasets_(image.multiscale.datasets),
        options_(options),
        store_(open_folder_store(image.path)),
        moving_(read_moving(*store_)),
        result_{zarr::open_array(store_, datasets_[options.from_level].path)},
        last_array_(result_.base) {
    const Dataset& base = datasets_[options.from_level];
    Multiscale alone = image.multiscale;
    alone.common = {};
    dimensions_ = alone.dimensions(base, last_array_.dimensions);
    last_alone_ = canonical_info(dimensions_, last_array_.own(last_array_.shape));
    last_ = canonical_info(image.multiscale.dimensions(base, last_array_.dimensions),
                           last_array_.own(last_array_.shape));
    last_.dtype = last_array_.dtype;
    last_.label = is_label_image(image.path, image.node);
    if (last_.label) require_integer_labels(last_);
    if (product(last_.shape) == 0) fail(ErrorKind::mismatch, "the image has no voxels.");
    if (read_angles(image.node.attributes)) last_.projections = std::make_shared<Projections>();
    result_.info = last_;
    result_.order = canonical_order(dimensions_);
    result_.kept = options.from_level + 1;
    for (int k = 0; k <= options.from_level; ++k) paths_.push_back(datasets_[k].path);
  }

  Revision finish(const Context& context, const Reductions* labelled) {
    last_.label = result_.info.label = last_.label || labelled != nullptr;
    const auto stated = stated_method(image_.multiscale);
    const LevelRule rule =
        labelled != nullptr ? LevelRule(last_, *labelled, stated) : own_rule(stated);
    result_.method = rule.method();
    for (Index k = 0; k <= options_.from_level && labelled == nullptr && !options_.shapes.empty();
         ++k)
      rule.require_shape(level_info(image_, k), k);
    while (add_level(rule)) {
      if (result_.levels.back().reduction.method.zoom != rule.method().zoom &&
          labelled == nullptr) {
        Remark remark = make_note(
            "no_whole_factors", "no whole factors give the shape of level {}, so it is made by {}.",
            paths_.size() - 1, result_.levels.back().reduction.method.name());
        remark.is_warning = !options_.method.empty();  // A method that was named is overruled.
        context.tell(std::move(remark));
      }
    }
    rule.note_missing_levels(std::ssize(paths_), context);
    for (std::size_t k = paths_.size(); k < datasets_.size(); ++k) {
      check_path(datasets_[k].path);
      if (existing_array(datasets_[k].path)) result_.dropped.push_back(datasets_[k].path);
    }
    for (const std::string& path : moving_) {
      if (std::ranges::count(paths_, path) + std::ranges::count(result_.dropped, path) > 0)
        continue;
      check_path(path);
      existing_array(path);  // This throws if something other than an array is there.
      result_.dropped.push_back(path);
    }
    return std::move(result_);
  }

 private:
  LevelRule own_rule(const std::optional<Method>& stated) const {
    // An image that has a pyramid keeps its number of levels, unless all shapes are listed.
    std::optional<int> count = options_.levels;
    if (!count && options_.shapes.empty()) {
      std::size_t had = datasets_.size();
      // Levels that get new shapes are not listed while they move, and a run may have stopped then.
      if (had == paths_.size() && changes_shapes(options_)) had += moving_.size();
      if (had > paths_.size() || !options_.region.empty()) count = static_cast<int>(had);
    }
    return {
        last_,
        {count, options_.factors.value_or(std::vector<double>()), options_.shapes, options_.method},
        stated.value_or(Method{})};
  }

  void check_path(const std::string& path) const {
    // A level that is itself a link is replaced as one, but a region is written into it.
    const Path place = image_.path / path;
    require_within(options_.region.empty() ? place.parent_path() : place, image_.path);
    for (const std::string& finer : paths_) {
      if (is_within(image_.path / path, image_.path / finer) ||
          is_within(image_.path / finer, image_.path / path)) {
        fail(ErrorKind::corrupt,
             "the levels at '{}' and '{}' overlap, so writing one would harm the other.", finer,
             path);
      }
    }
  }

  std::optional<zarr::Array> existing_array(const std::string& path) const {
    auto node = zarr::read_node(*store_, path);
    if (node && node->is_array) return zarr::parse_array(store_, path, std::move(*node));
    if (is_file(image_.path / path) || !store_->list(path).empty()) refuse_to_replace(path);
    return std::nullopt;
  }

  [[noreturn]] void refuse_to_replace(const std::string& path) const {
    fail(ErrorKind::exists,
         "{}: a level needs this name, but something else has it. Move that away.",
         store_->name(path));
  }

  /// How the existing level `k` is made from the one before.
  Reduction reduction_to(std::size_t k, const Method& method) const {
    Info finer = level_info(image_, k - 1);
    const Info coarser = level_info(image_, k);
    if (coarser.dtype != last_.dtype) {
      fail(ErrorKind::corrupt,
           "level {} has another dtype than the one before. Pass `factors=` to replace the levels.",
           k);
    }
    if (!can_follow(last_.shape, coarser.shape)) {
      fail(ErrorKind::corrupt,
           "the shapes must decrease, in space alone, but level {} is {} after {}. Pass `factors=` "
           "to replace the levels.",
           k, last_.format(coarser.shape), last_.format(last_.shape));
    }
    finer.shape = last_.shape;
    finer.label = last_.label;
    return Reduction::between(finer, coarser, method);
  }

  /// Whether `array` can be the level that `reduction` makes, though another tool rounded its
  /// shape.
  bool can_be(const zarr::Array& array, const Reduction& reduction) const {
    if (array.dimensions != last_array_.dimensions || array.dtype != last_array_.dtype)
      return false;
    const Shape shape = permute(array.shape, result_.order);
    Shape floor = last_.shape;
    for (const int axis : spatial_axes)
      floor[axis] = std::max<Index>(1, floor[axis] / reduction.factors[axis]);
    if (reduction.method.zoom || !options_.shapes.empty()) return shape == reduction.shape;
    return can_follow(reduction.shape, shape) && can_follow(shape, floor);
  }

  /// Plans the next level, and returns false if the pyramid is complete.
  bool add_level(const LevelRule& rule) {
    const std::size_t k = paths_.size();
    const bool listed = k < datasets_.size();
    const bool may_keep = listed && !changes_shapes(options_) && std::ssize(paths_) < rule.count();
    std::optional<Reduction> wanted = rule.next(last_, std::ssize(paths_));
    if (!wanted && !may_keep) return false;
    const std::string path = listed ? datasets_[k].path : next_path(paths_.back(), k);
    check_path(path);
    const auto existing = existing_array(path);
    if (may_keep && existing) wanted = reduction_to(k, rule.method());
    RevisedLevel level{.dataset = {path},
                       .reduction = wanted.value_or(Reduction{last_.shape, ones, rule.method()})};

    level.exists = existing && can_be(*existing, level.reduction);
    // An array that is not listed is the user's own, unless a run stopped as it moved levels in.
    if (existing && !listed && std::ranges::count(moving_, path) == 0) refuse_to_replace(path);
    if (existing && level.exists) {
      level.node = existing->node;
      level.reduction.shape = permute(existing->shape, result_.order);
    } else {
      level.node = zarr::make_array_node(last_array_,
                                         permute(level.reduction.shape, inverse(result_.order)));
      level.reshaped = existing.has_value();
    }
    for (Info* info : {&last_, &last_alone_}) *info = level.reduction.after(*info);
    if (image_.multiscale.version >= "0.4" || !datasets_[0].transform.scale.empty()) {
      for (const Dimension& dimension : dimensions_) {
        const Axis& axis = last_alone_.axes.at(axis_names.find(dimension.letter));
        level.dataset.transform.scale.push_back(axis.scale);
        level.dataset.transform.translation.push_back(axis.translation);
      }
    }
    last_array_ = zarr::parse_array(store_, path, level.node);
    paths_.push_back(path);
    result_.levels.push_back(std::move(level));
    return true;
  }

  const ImageGroup& image_;
  const std::vector<Dataset>& datasets_;
  const PyramidOptions& options_;
  StorePtr store_;
  std::vector<std::string> moving_;
  Revision result_;
  std::vector<Dimension> dimensions_;

  // These describe the last level so far.
  zarr::Array last_array_;
  Info last_;
  Info last_alone_;  ///< The same without the transform that all levels share.
  std::vector<std::string> paths_;
};

}  // namespace

Revision revise(const ImageGroup& image, const PyramidOptions& options, const Context& context,
                const Reductions* labelled) {
  if (image.multiscale.has_systems) {
    fail(ErrorKind::unsupported,
         "OME-Zarr {} is read, but not changed in place. Convert it to 0.5.",
         image.multiscale.version);
  }
  if (!options.region.empty() && (options.levels || changes_shapes(options)))
    fail(
        ErrorKind::invalid_argument,
        "a region is rebuilt in the levels as they are, so it takes no levels, factors or shapes.");
  const Index existing = std::ssize(image.multiscale.datasets);
  if (options.from_level < 0)
    fail(ErrorKind::invalid_argument, "the level to start from must be 0 or more.");
  if (options.from_level >= existing) {
    fail(ErrorKind::mismatch, "there is no level {}: the image has {}, counted from 0.",
         options.from_level, counted(existing, "level"));
  }
  const Index count =
      options.shapes.empty() ? options.levels.value_or(0) : std::ssize(options.shapes);
  if (count >= 1 && count <= options.from_level) {
    fail(ErrorKind::invalid_argument, "{} would end before level {}, which is to be started from.",
         counted(count, "level"), options.from_level);
  }
  return Reviser(image, options).finish(context, labelled);
}

Reductions existing_levels(const ImageGroup& image, std::size_t count) {
  const Method method = stated_method(image.multiscale).value_or(Method{});
  Info finer = level_info(image, 0);
  Reductions levels{{finer.shape, ones, method}};
  for (std::size_t k = 1; k < count; ++k) {
    const Info coarser = level_info(image, k);
    if (!can_follow(finer.shape, coarser.shape)) {
      fail(ErrorKind::corrupt,
           "{}: the shapes must decrease, in space alone, but level {} is {} after {}.",
           image.path.native(), k, finer.format(coarser.shape), finer.format(finer.shape));
    }
    Reduction& level = levels.emplace_back(Reduction::between(finer, coarser, method));
    // Sizes that were rounded down may be those of blocks or of a zoom. The scales tell.
    const Reduction zoom = Reduction::between(finer, coarser, {.zoom = usual_zoom(finer)});
    const auto gives_scales = [&](const Reduction& reduction) {
      const Info made = reduction.after(finer);
      return std::ranges::all_of(spatial_axes, [&](int axis) {
        return std::abs(made.axes[axis].scale / coarser.axes[axis].scale - 1) < 1e-5;
      });
    };
    if (!gives_scales(level) && gives_scales(zoom)) level = zoom;
    finer = coarser;
  }
  return levels;
}

}  // namespace voxmill
