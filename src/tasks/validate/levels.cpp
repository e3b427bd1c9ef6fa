#include "tasks/validate/levels.h"

#include "tasks/validate/compare.h"

namespace voxmill::validation {
namespace {

std::string place_of(const Info& info, const Box& box) {
  std::vector<std::string> ranges;
  for (const int axis : info.present_axes())
    ranges.push_back(fmt::format("{}={}:{}", axis_names[axis], box.begin[axis], box.end[axis]));
  return fmt::to_string(fmt::join(ranges, ","));
}

/// Checks one level against the level before it.
class LevelCheck {
 public:
  LevelCheck(const Chain& finer, const Chain& coarser, std::size_t level, const Findings& findings,
             Context& context)
      : finer_(finer),
        coarser_(coarser),
        finer_level_(level - 1),
        findings_(findings),
        context_(context) {}

  /// A level that voxmill made must be exactly what `method` gives.
  void require_exactly(const Method& method) {
    const Reduction reduction = reduction_by(method);
    const Difference difference = difference_from(reduction, all(), 0);
    if (difference.unequal > 0) {
      findings_.error("level_differs",
                      "{0}. If level {1} was edited, rebuild it with `pyramid from_level={1}`.",
                      describe(reduction, difference), finer_level_);
    }
  }

  /// Other tools do not state their method, so each is tried where the usual one fits worst.
  void judge_unknown_method() {
    const bool labels = finer_.info().label;
    const Reduction usual = reduction_by({labels ? BlockMethod::mode : BlockMethod::mean});
    const Difference first = difference_from(usual, all());
    Reduction best = usual;
    Index least = first.unequal_in_worst / 4 + 1;
    for (const std::string_view name :
         {"nearest", "stride", "linear", "max", "min", "mode", "median", "mean", "cubic"}) {
      if (first.unequal == 0 || least == 0) break;
      const Reduction other = reduction_by(Method::find(name).value_or(Method{}));
      if (other.method.name() != name || name == usual.method.name()) continue;
      if (const Index unequal = difference_from(other, first.worst_cell).unequal; unequal < least) {
        least = unequal;
        best = other;
      }
    }
    Difference difference =
        best.method.name() == usual.method.name() ? first : difference_from(best, all());
    if (difference.unequal > first.unequal) std::tie(best, difference) = std::pair(usual, first);

    const bool identified =
        difference.unequal == 0 || difference.equal_with_detail > difference.unequal;
    if (identified && labels && mixes_values(best)) {
      findings_.error("mixed_labels", "it is the {} of level {}, which mixes labels.",
                      best.method.name(), finer_level_);
    } else if (difference.unequal == 0) {
      if (difference.equal_with_detail > 0) check_position(best);
    } else if (identified && difference.wrong_cell) {
      findings_.error("level_differs", "{}.", describe(best, difference));
    } else if (first.blank_cell) {
      findings_.error("blank_level", "it is blank at {}, where level {} is not.",
                      place_of(coarser_.info(), *first.blank_cell), finer_level_);
    } else if (difference.has_unrelated_patch()) {
      findings_.error(
          "unrelated_level",
          "at {0} it does not show what level {1} does. Rebuild it with `pyramid from_level={1}`.",
          place_of(coarser_.info(), difference.offset_cell), finer_level_);
    } else if (identified) {
      findings_.warn(
          "inexact_level",
          "it is near the {0} of level {1}, but {2} off by up to {3:.3g}, as after zooming chunk "
          "by chunk. `pyramid from_level={1}` makes it exact.",
          best.method.name(), finer_level_,
          counted(difference.unequal, "voxel") + (difference.unequal == 1 ? " is" : " are"),
          difference.largest);
    } else if (first.is_unrelated() && !(labels && first.sum_a < 64)) {
      findings_.error("unrelated_level",
                      "it does not show what level {0} does; it differs most at {1}. Rebuild it "
                      "with `pyramid from_level={0}`.",
                      finer_level_, place_of(coarser_.info(), first.worst_cell));
    } else {
      findings_.advise(
          "unknown_method",
          "it resembles level {}, but was made by no method that voxmill can check exactly.",
          finer_level_);
    }
  }

  /// Whether a comparison has read the whole of the finer level.
  bool has_read_finer_level = false;

 private:
  static bool mixes_values(const Reduction& reduction) {
    const Method& method = reduction.method;
    return method.zoom ? method.zoom != Interpolation::nearest : method.block == BlockMethod::mean;
  }

  Box all() const { return Box::of(coarser_.info().shape); }
  Reduction reduction_by(const Method& method) const {
    return Reduction::between(finer_.info(), coarser_.info(), method);
  }

  /// Other tools round or truncate their means in their own ways.
  Difference difference_from(const Reduction& reduction, const Box& box, double rounding = 1) {
    Info info = finer_.info();
    if (info.dtype == DType::boolean && reduction.method.zoom && mixes_values(reduction))
      return {.unequal = box.size()};
    const bool rounds = mixes_values(reduction) && is_integer(info.dtype) && !info.label;
    info.label = false;  // so that even a wrong method can be tried
    const Chain computed = reduction.apply(Chain(finer_.shared_source(), info));
    has_read_finer_level = has_read_finer_level || computed.input_box(box) == Box::of(info.shape);
    return compare(computed, coarser_, box, rounds ? rounding : 0, context_);
  }

  std::string describe(const Reduction& reduction, const Difference& difference) const {
    return fmt::format("it differs from the {} of level {} in {}, most at {}",
                       reduction.method.name(), finer_level_, counted(difference.unequal, "voxel"),
                       place_of(coarser_.info(), difference.worst_cell));
  }

  void check_position(const Reduction& reduction) const {
    const Info expected = reduction.after(finer_.info());
    for (const int axis : spatial_axes) {
      const double off = finer_.info().axes[axis].index_of(coarser_.info().axes[axis], 0) -
                         finer_.info().axes[axis].index_of(expected.axes[axis], 0);
      if (std::abs(off) < 0.1) continue;
      findings_.warn(
          "shifted_level",
          "it is the {} of level {}, but its translation puts it {:.2g} of that level's voxels off "
          "in {}.",
          reduction.method.name(), finer_level_, std::abs(off), axis_names[axis]);
      return;
    }
  }

  const Chain& finer_;
  const Chain& coarser_;
  std::size_t finer_level_;
  const Findings& findings_;
  Context& context_;
};

}  // namespace

bool check_level_voxels(const Chain& finer, const Chain& coarser, std::size_t level,
                        const std::optional<Method>& method, const Findings& findings,
                        Context& context) {
  LevelCheck check(finer, coarser, level, findings, context);
  if (method) {
    check.require_exactly(*method);
  } else {
    check.judge_unknown_method();
  }
  return check.has_read_finer_level;
}

}  // namespace voxmill::validation
