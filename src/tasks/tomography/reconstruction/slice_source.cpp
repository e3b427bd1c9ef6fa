#include "tasks/tomography/reconstruction/slice_source.h"

#include "engine/computed/source.h"
#include "engine/window.h"
#include "tasks/tomography/slices/back_projector.h"
#include "tasks/tomography/stripes/stripes.h"

namespace voxmill::tomography {
namespace {

/// How the memory for a slab of slices is divided.
struct SlabBudget {
  SliceGeometry geometry;
  bool removes_stripes = false;
  Index least_reading = 0;

  Index sinograms(Index rows) const {
    return Scratch::footprint(rows * std::ssize(geometry.angles) * geometry.columns * 4);
  }
  Index reading(int threads) const { return least_reading + (threads - 1) * 3 * mebibyte; }
  Index stripes(int threads) const {
    return removes_stripes ? threads * stripe_removal_bytes(geometry.columns) : 0;
  }
  Index total(int threads, Index rows) const {
    return sinograms(rows) + reading(threads) + stripes(threads) +
           back_projection_bytes(geometry, threads, rows);
  }
};

/// Makes slices a slab at a time: it reads their sinograms, removes the stripes, and projects them
/// back. It keeps its memory from one box to the next, as the system is slow to hand that out.
class SlabMaker {
 public:
  SlabMaker(Chain projections, SlabBudget budget)
      : projections_(std::move(projections)), budget_(std::move(budget)) {}

  void fill(const View& out, Context& context) {
    const Range all = out.box.range(axis_z);
    if (const Index rows = std::min(all.size(), slices_together); rows > planned_rows_)
      plan(rows, context);
    for (Index first = all.begin; first < all.end; first += rows_) {
      const Range slab{first, std::min(first + rows_, all.end)};
      fill_slab(out.sub(out.box.with(axis_z, slab)), context, [&](double share) {
        constexpr Index steps = 1000;
        const auto own = static_cast<Index>(share * static_cast<double>(steps * slab.size()));
        context.progress("reconstructing", (first - all.begin) * steps + own, all.size() * steps);
      });
    }
  }

 private:
  /// Both the threads and the rows of a slab multiply the speed, so this takes the greatest product
  /// that fits.
  void plan(Index wanted_rows, const Context& context) {
    planned_rows_ = wanted_rows;
    threads_ = 1;
    rows_ = 1;
    for (Index rows = wanted_rows; rows >= 1; --rows) {
      for (int threads = context.threads(); threads * rows > threads_ * rows_;
           threads = threads * 3 / 4) {
        if (budget_.total(threads, rows) > context.memory()) continue;
        threads_ = threads;
        rows_ = rows;
      }
    }
    // The threads that decode may each need as much as the first.
    const Index spare = std::max<Index>(context.memory() - budget_.total(threads_, rows_), 0);
    reading_bytes_ = budget_.reading(threads_) + spare;
    projector_.reset();
    sinograms_ = Buffer();
    projector_ = std::make_unique<BackProjector>(
        budget_.geometry, threads_, back_projection_bytes(budget_.geometry, threads_, rows_),
        rows_);
    rows_ = projector_->together();
    sinograms_ = Buffer(budget_.sinograms(rows_));
  }

  /// `advance` is told what share of the slab's work is done.
  void fill_slab(const View& slices, Context& context, const std::function<void(double)>& advance) {
    const Range rows = slices.box.range(axis_z);
    const Box box =
        Box::of({1, 1, 1, std::ssize(budget_.geometry.angles), budget_.geometry.columns})
            .with(axis_z, rows);
    const View sinograms = View::dense(sinograms_.bytes().data(), DType::float32, box);
    const View frames = sinograms.permuted({axis_t, axis_c, axis_y, axis_z, axis_x});

    // These are the usual shares of the time at which reading and removing stripes end.
    constexpr double read = 0.1;
    const double cleaned = budget_.removes_stripes ? 0.4 : read;
    const auto stage = [&](Index memory, double from, double to) {
      const auto progress = [&advance, from, to](const Progress& now) {
        advance(
            std::lerp(from, to, static_cast<double>(now.done) / static_cast<double>(now.total)));
      };
      return Context({.threads = threads_, .memory = memory, .progress = progress}, &workspace_);
    };
    Context reading = stage(reading_bytes_, 0, read);
    read_window(projections_, frames, reading, "");
    context.tally().add(reading.tally());
    if (budget_.removes_stripes) {
      const Timer timer(context.tally(), Activity::rings, frames.byte_count());
      Context cleaning = stage(budget_.stripes(threads_), read, cleaned);
      remove_stripes(frames, {budget_.geometry.angles, budget_.geometry.centre}, cleaning);
    }
    const Timer timer(context.tally(), Activity::slices, slices.byte_count());
    projector_->run(sinograms, slices, [&](Index done) {
      advance(
          std::lerp(cleaned, 1.0, static_cast<double>(done) / static_cast<double>(rows.size())));
    });
  }

  Chain projections_;
  SlabBudget budget_;
  Index planned_rows_ = 0;
  Index rows_ = 1;
  int threads_ = 1;
  Index reading_bytes_ = 0;
  Buffer sinograms_;
  Buffer workspace_;
  std::unique_ptr<BackProjector> projector_;
};

Info slices_info(const Info& projections, Index size) {
  Info info{.shape = {1, 1, projections.shape[axis_y], size, size},
            .dtype = DType::float32,
            .has_voxel_size = projections.has_voxel_size};
  Axis across = projections.axes[axis_x];
  across.translation = -across.scale * static_cast<double>(size - 1) / 2;
  info.axes[axis_z] = projections.axes[axis_y];
  info.axes[axis_y] = info.axes[axis_x] = across;
  for (const int axis : spatial_axes) info.axes[axis].present = true;
  return info;
}

}  // namespace

Chain slices_from(const Chain& projections, const SliceGeometry& geometry, bool removes_stripes) {
  const Index size = slice_size(geometry);
  const SlabBudget budget{geometry, removes_stripes,
                          window_budget(projections, Context({.threads = 1}))};
  Computation computation{slices_info(projections.info(), size)};
  const Index rows = std::min(
      {slices_together, most_whole_planes(size * size * 4), computation.info.shape[axis_z]});
  computation.grain = {1, 1, rows, size, size};
  computation.least_memory = budget.total(1, 1);
  computation.input_box = [all = Box::of(projections.info().shape)](const Box& box) {
    return all.with(axis_y, box.range(axis_z));
  };
  const auto start = [budget](const Chain& input) -> Compute {
    return [maker = std::make_shared<SlabMaker>(input, budget)](const View& out, Context& context) {
      maker->fill(out, context);
    };
  };
  computation.from_rows = {start,
                           [budget, rows](int threads) { return budget.total(threads, rows); }};
  return computed_from(projections, std::move(computation));
}

}  // namespace voxmill::tomography
