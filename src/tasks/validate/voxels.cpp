#include "tasks/validate/voxels.h"

#include <atomic>
#include <mutex>

#include "base/error.h"
#include "engine/work.h"
#include "formats/open.h"
#include "ops/resample/resample.h"
#include "pyramid/reduction.h"
#include "tasks/validate/compare.h"

namespace voxmill::validation {
namespace {

/// Takes a level's voxels, so that they are decoded. Of labels it keeps which occur, by a hash, and
/// finds one that the level before lacks.
class Inventory final : public Sink {
 public:
  static constexpr Index bytes = 2 * mebibyte;

  Inventory(bool labels, std::shared_ptr<const Inventory> finer)
      : Sink({.shared_bytes = labels ? 2 * bytes : 0}),
        words_(labels ? bytes / 8 : 0),
        finer_(std::move(finer)) {}

  void write(const View& voxels, Worker& /*worker*/) override {
    if (words_.empty()) return;
    visit_real(voxels.dtype, [&]<class T>(T) {
      if constexpr (std::is_integral_v<T>) {
        for_each_run(voxels, voxels,
                     [&](const std::byte* run, const std::byte* /*same*/, Index count) {
                       const auto* const ids = reinterpret_cast<const T*>(run);
                       for (Index i = 0; i < count; ++i) {
                         if (i == 0 || ids[i] != ids[i - 1]) enter(ids[i]);
                       }
                     });
      }
    });
  }

  void finish() override { finer_.reset(); }

  std::optional<Int128> invented;  ///< The least.

 private:
  void enter(Int128 id) {
    const std::uint64_t hash = static_cast<std::uint64_t>(id) * 0x9E3779B97F4A7C15ULL >> 40;
    const std::uint64_t bit = std::uint64_t{1} << (hash % 64);
    if ((words_[hash / 64] & bit) == 0) words_[hash / 64] |= bit;
    if (!finer_ || (finer_->words_[hash / 64] & bit) != 0) return;
    const std::scoped_lock lock(mutex_);
    invented = std::min(id, invented.value_or(id));
  }

  std::vector<std::atomic<std::uint64_t>> words_;
  std::shared_ptr<const Inventory> finer_;
  std::mutex mutex_;
};

std::string place_of(const Info& info, const Box& box) {
  std::vector<std::string> ranges;
  for (const int axis : info.present_axes())
    ranges.push_back(fmt::format("{}={}:{}", axis_names[axis], box.begin[axis], box.end[axis]));
  return fmt::to_string(fmt::join(ranges, ","));
}

/// Of two neighbouring levels.
class Judge {
 public:
  Judge(const Chain& finer, const Chain& coarser, std::size_t level, const Remarks& remarks,
        Context& context)
      : finer_(finer),
        coarser_(coarser),
        before_(level - 1),
        remarks_(remarks),
        context_(context) {}

  /// For levels that voxmill made, and that must be exactly what `method` gives.
  void demand(const Method& method) {
    const Reduction reduction = by(method);
    const Difference difference = differ(reduction, all(), 0);
    if (difference.unequal > 0) {
      remarks_.error("{}. If level {} was edited, rebuild it with voxmill pyramid.",
                     describe(reduction, difference), before_);
    }
  }

  /// For those of other tools. The method is sought where the usual one fits worst.
  void assess() {
    const bool labels = finer_.info().label;
    const Reduction usual = by({labels ? BlockMethod::mode : BlockMethod::mean});
    const Difference first = differ(usual, all());
    Reduction best = usual;
    Index least = first.unequal_there / 4 + 1;
    for (const std::string_view name :
         {"nearest", "stride", "linear", "max", "min", "mode", "median", "mean", "cubic"}) {
      if (first.unequal == 0 || least == 0) break;
      const Reduction other = by(Method::find(name).value_or(Method{}));
      if (other.method.name() != name || name == usual.method.name()) continue;
      if (const Index unequal = differ(other, first.worst).unequal; unequal < least) {
        least = unequal;
        best = other;
      }
    }
    Difference difference = best.method.name() == usual.method.name() ? first : differ(best, all());
    if (difference.unequal > first.unequal) std::tie(best, difference) = std::pair(usual, first);

    const bool identified = difference.unequal == 0 || difference.telling > difference.unequal;
    if (identified && labels && mixes(best)) {
      remarks_.error("it is the {} of level {}, which mixes labels.", best.method.name(), before_);
    } else if (difference.unequal == 0) {
      if (difference.telling > 0) check_position(best);
    } else if (identified && difference.amiss) {
      remarks_.error("{}.", describe(best, difference));
    } else if (first.blank) {
      remarks_.error("it is blank at {}, where level {} is not.",
                     place_of(coarser_.info(), *first.blank), before_);
    } else if (difference.has_foreign_part()) {
      remarks_.error("at {} it does not show what level {} does. Rebuild it with voxmill pyramid.",
                     place_of(coarser_.info(), difference.offset_cell), before_);
    } else if (identified) {
      remarks_.warn(
          "it is near the {} of level {}, but {} off by up to {:.3g}, as after zooming chunk by "
          "chunk. voxmill pyramid makes it exact.",
          best.method.name(), before_,
          counted(difference.unequal, "voxel") + (difference.unequal == 1 ? " is" : " are"),
          difference.largest);
    } else if (first.is_unrelated() && !(labels && first.a < 64)) {
      remarks_.error(
          "it does not show what level {} does; it differs most at {}. Rebuild it with voxmill "
          "pyramid.",
          before_, place_of(coarser_.info(), first.worst));
    } else {
      remarks_.advise(
          "it resembles level {}, but was made by no method that voxmill can check exactly.",
          before_);
    }
  }

  /// Whether a comparison has read the whole of the finer level.
  bool read_all = false;

 private:
  static bool mixes(const Reduction& reduction) {
    const Method& method = reduction.method;
    return method.zoom ? method.zoom != Interpolation::nearest : method.block == BlockMethod::mean;
  }

  Box all() const { return Box::of(coarser_.info().shape); }
  Reduction by(const Method& method) const {
    return Reduction::between(finer_.info(), coarser_.info(), method);
  }

  /// Other tools round or truncate their means in their own ways.
  Difference differ(const Reduction& reduction, const Box& box, double rounding = 1) {
    Info info = finer_.info();
    if (info.dtype == DType::boolean && reduction.method.zoom && mixes(reduction))
      return {.unequal = box.size()};
    const bool rounds = mixes(reduction) && is_integer(info.dtype) && !info.label;
    info.label = false;  // so that even a wrong method can be tried
    const Chain computed = reduction.apply(Chain(finer_.shared_source(), info));
    read_all = read_all || computed.input_box(box) == Box::of(info.shape);
    return compare(computed, coarser_, box, rounds ? rounding : 0, context_);
  }

  std::string describe(const Reduction& reduction, const Difference& difference) const {
    return fmt::format("it differs from the {} of level {} in {}, most at {}",
                       reduction.method.name(), before_, counted(difference.unequal, "voxel"),
                       place_of(coarser_.info(), difference.worst));
  }

  void check_position(const Reduction& reduction) const {
    const Info expected = reduction.after(finer_.info());
    for (const int axis : spatial_axes) {
      const double off = finer_.info().axes[axis].index_of(coarser_.info().axes[axis], 0) -
                         finer_.info().axes[axis].index_of(expected.axes[axis], 0);
      if (std::abs(off) < 0.1) continue;
      remarks_.warn(
          "it is the {} of level {}, but its translation puts it {:.2g} of that level's voxels off "
          "in {}.",
          reduction.method.name(), before_, std::abs(off), axis_names[axis]);
      return;
    }
  }

  const Chain& finer_;
  const Chain& coarser_;
  std::size_t before_;
  const Remarks& remarks_;
  Context& context_;
};

}  // namespace

void check_voxels(const ImageGroup& image, const Remarks& remarks, Context& context) {
  const Multiscale& multiscale = image.multiscale;
  const std::size_t count = multiscale.datasets.size();
  const auto at = [&](std::size_t k) {
    return remarks.at(join_key(remarks.key(), multiscale.datasets[k].path));
  };
  std::vector<Chain> levels;
  for (std::size_t k = 0; k < count; ++k)
    levels.push_back(open_input(image.path, {.level = static_cast<int>(k)}).volume);
  const Info& info = levels[0].info();
  if (product(info.shape) == 0) return;

  std::vector<bool> decoded(count);
  for (std::size_t k = 1; k < count && !is_complex(info.dtype); ++k) {
    if (levels[k].info().dtype != levels[k - 1].info().dtype) continue;
    const Remarks own = at(k);
    Judge judge(levels[k - 1], levels[k], k, own, context);
    try {
      if (const auto method = stated_method(multiscale);
          method && multiscale.is_ours && k > multiscale.from_level) {
        judge.demand(*method);
      } else {
        judge.assess();
      }
      decoded[k] = true;
      decoded[k - 1] = decoded[k - 1] || judge.read_all;
    } catch (const Error& error) {
      if (!is_fault_of_input(error)) throw;
      own.warn("it could not be compared with level {}.", k - 1);  // the cause follows
    }
  }
  std::shared_ptr<Inventory> inventory;
  for (std::size_t k = 0; k < count; ++k) {
    if (decoded[k] && !info.label) continue;
    inventory = std::make_shared<Inventory>(info.label, inventory);
    const bool is_read = at(k).attempt([&] {
      Work({{levels[k], {{levels[k].info().shape, ones, inventory}}, {}, "decoding"}}, context, "")
          .run();
      if (const auto id = inventory->invented)
        at(k).error("it holds the label {}, which level {} does not.", *id, k - 1);
    });
    if (!is_read) inventory.reset();
  }
}

}  // namespace voxmill::validation
