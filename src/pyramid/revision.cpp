#include "pyramid/revision.h"

#include "base/error.h"
#include "formats/projections.h"
#include "pyramid/levels.h"
#include "zarr/new_array.h"

namespace voxmill {
namespace {

bool explains(Index factor, Index finer, Index coarser) {
  return factor >= 1 &&
         (coarser == ceil_div(finer, factor) || coarser == std::max<Index>(1, finer / factor));
}

/// Short axes are explained by several factors; the one nearest to the ratio of the scales wins.
std::optional<Index> find_factor(Index finer, Index coarser, double scale_ratio) {
  if (finer == coarser) return 1;
  if (coarser < 1 || coarser > finer) return std::nullopt;
  const double hint = scale_ratio > 1 && scale_ratio < 1e9
                          ? scale_ratio
                          : static_cast<double>(finer) / static_cast<double>(coarser);
  const auto below = static_cast<Index>(hint);
  const auto distance = [hint](Index factor) {
    return std::abs(static_cast<double>(factor) - hint);
  };
  std::optional<Index> best;
  for (const Index factor : {below, below + 1, finer / coarser, ceil_div(finer, coarser)}) {
    if (explains(factor, finer, coarser) && (!best || distance(factor) < distance(*best)))
      best = factor;
  }
  return best;
}

/// "3" after "2", and "s1" after "s0".
std::string next_path(const std::string& last, std::size_t level) {
  const std::size_t digits = last.find_last_not_of("0123456789") + 1;
  const auto number = to_integer(std::string_view(last).substr(digits, 15));
  return number ? fmt::format("{}{}", last.substr(0, digits), *number + 1) : fmt::to_string(level);
}

class Reviser {
 public:
  Reviser(const ImageGroup& image, const PyramidOptions& options)
      : image_(image),
        datasets_(image.multiscale.datasets),
        options_(options),
        store_(open_folder_store(image.path)),
        result_{zarr::open_array(store_, datasets_[options.from_level].path)},
        model_(result_.base) {
    const Dataset& base = datasets_[options.from_level];
    Multiscale alone = image.multiscale;
    alone.common = {};
    dimensions_ = alone.dimensions(base, model_.dimensions);
    own_ = canonical_info(dimensions_, model_.own(model_.shape));
    real_ = canonical_info(image.multiscale.dimensions(base, model_.dimensions),
                           model_.own(model_.shape));
    real_.dtype = model_.dtype;
    real_.label = is_label_image(image.path, image.node);
    if (product(real_.shape) == 0) fail(ErrorKind::mismatch, "the image has no voxels.");
    if (read_angles(image.node.attributes)) real_.projections = std::make_shared<Projections>();
    result_.info = real_;
    result_.order = canonical_order(dimensions_);
    result_.method = choose_method(
        real_, options.method, find_method(image.multiscale.method).value_or(BlockMethod::mean));
    for (int k = 0; k <= options.from_level; ++k) paths_.push_back(datasets_[k].path);
  }

  Revision finish(const Context& context) {
    // An image that has a pyramid keeps its number of levels, unless new factors are asked for.
    std::optional<int> count = options_.levels;
    if (!count && !options_.factors && datasets_.size() > paths_.size())
      count = static_cast<int>(datasets_.size());
    const LevelRule rule(real_, options_.factors.value_or(std::vector<Index>()), count);
    const auto keeps_next = [&] {
      return !options_.factors && paths_.size() < datasets_.size() && std::ssize(paths_) < count;
    };
    while (keeps_next() || rule.wants_more(real_, std::ssize(paths_))) add_level(rule);
    rule.explain(std::ssize(paths_), context);
    for (std::size_t k = paths_.size(); k < datasets_.size(); ++k) {
      check_path(datasets_[k].path);
      if (existing_array(datasets_[k].path)) result_.dropped.push_back(datasets_[k].path);
    }
    return std::move(result_);
  }

 private:
  void check_path(const std::string& path) const {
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

  /// The factors that lead to a level that is there.
  Shape factors_to(const zarr::Array& array, std::size_t k) const {
    if (array.dimensions != model_.dimensions || array.dtype != model_.dtype) {
      fail(ErrorKind::corrupt,
           "level {} has other dimensions or another dtype than the one before.", k);
    }
    const auto scales = [&](std::size_t level) {
      return canonical_info(image_.multiscale.dimensions(datasets_[level], array.dimensions),
                            array.own(array.shape))
          .axes;
    };
    const Shape shape = permute(array.shape, result_.order);
    Shape factors = ones;
    for (int axis = 0; axis < rank; ++axis) {
      const auto factor = find_factor(real_.shape[axis], shape[axis],
                                      scales(k)[axis].scale / scales(k - 1)[axis].scale);
      if (!factor || (axis < axis_z && factor != 1)) {
        fail(ErrorKind::unsupported,
             "level {} is {}, which no whole factors make of {}; that needs a zoom method. "
             "Pass --factors to replace the levels.",
             k, real_.format(shape), real_.format(real_.shape));
      }
      factors[axis] = *factor;
    }
    return factors;
  }

  void add_level(const LevelRule& rule) {
    const std::size_t k = paths_.size();
    const bool listed = k < datasets_.size();
    const std::string path = listed ? datasets_[k].path : next_path(paths_.back(), k);
    check_path(path);
    const auto existing = existing_array(path);
    RevisedLevel level{.dataset = {path}};
    level.factors = listed && existing && !options_.factors ? factors_to(*existing, k)
                                                            : rule.factors_after(real_);
    const Shape finer = real_.shape;
    for (Info* info : {&real_, &own_})
      *info = reduced(*info, level.factors, result_.method == BlockMethod::stride);

    bool fits =
        existing && existing->dimensions == model_.dimensions && existing->dtype == model_.dtype;
    for (int axis = 0; axis < rank && existing; ++axis) {
      fits =
          fits && explains(level.factors[axis], finer[axis], existing->shape[result_.order[axis]]);
    }
    // An array that is not listed is the user's own, unless a run was killed as it moved levels in.
    if (existing && !listed && !(fits && is_present(image_.path / revision_folder)))
      refuse_to_replace(path);
    if (existing && fits) {
      level.node = existing->node;
      real_.shape = own_.shape = permute(existing->shape, result_.order);
    } else {
      level.node = zarr::make_array_node(model_, permute(real_.shape, inverse(result_.order)));
      level.reshaped = existing.has_value();
    }
    level.shape = real_.shape;
    if (image_.multiscale.version >= "0.4" || !datasets_[0].transform.scale.empty()) {
      for (const Dimension& dimension : dimensions_) {
        const Axis& axis = own_.axes.at(axis_names.find(dimension.letter));
        level.dataset.transform.scale.push_back(axis.scale);
        level.dataset.transform.translation.push_back(axis.translation);
      }
    }
    model_ = zarr::parse_array(store_, path, level.node);
    paths_.push_back(path);
    result_.levels.push_back(std::move(level));
  }

  const ImageGroup& image_;
  const std::vector<Dataset>& datasets_;
  const PyramidOptions& options_;
  StorePtr store_;
  Revision result_;
  std::vector<Dimension> dimensions_;

  // Of the last level so far.
  zarr::Array model_;
  Info real_;
  Info own_;  ///< Without the transform that all levels share.
  std::vector<std::string> paths_;
};

}  // namespace

Revision revise(const ImageGroup& image, const PyramidOptions& options, const Context& context) {
  const Index existing = std::ssize(image.multiscale.datasets);
  if (options.from_level < 0)
    fail(ErrorKind::invalid_argument, "the level to start from must be 0 or more.");
  if (options.from_level >= existing) {
    fail(ErrorKind::mismatch, "there is no level {}: the image has {}, counted from 0.",
         options.from_level, counted(existing, "level"));
  }
  if (options.levels && *options.levels >= 1 && *options.levels <= options.from_level) {
    fail(ErrorKind::invalid_argument, "{} would end before level {}, which is to be started from.",
         counted(*options.levels, "level"), options.from_level);
  }
  return Reviser(image, options).finish(context);
}

}  // namespace voxmill
