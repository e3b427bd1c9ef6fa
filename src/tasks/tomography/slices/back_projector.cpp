#include "tasks/tomography/slices/back_projector.h"

#include "base/error.h"
#include "engine/parallel.h"
#include "engine/planner.h"
#include "tasks/tomography/slices/stages.h"

namespace voxmill::tomography {
namespace {

constexpr Index complex_bytes = 2 * sizeof(float);

/// Throws for a geometry that cannot be reconstructed, and otherwise returns its spokes.
Spokes checked_spokes(const SliceGeometry& geometry) {
  check_slice_angles(geometry.angles, geometry.half_acquisition);
  check_slice_centre(geometry.centre, geometry.columns);
  // The tables count the samples of a strip in 32 bits.
  constexpr Index most_samples = Index{1} << 31;
  constexpr Index widest = Index{1} << 17;
  if (geometry.columns > widest ||
      std::ssize(geometry.angles) * slice_size(geometry) > most_samples) {
    fail({ErrorKind::unsupported, "sinogram_too_large"},
         "a sinogram of {} angles and {} columns is too large. It may have {} columns, and 2^31 "
         "pixels. Bin the projections.",
         geometry.angles.size(), geometry.columns, widest);
  }
  return Spokes(geometry);
}

/// The memory of a back-projection.
struct SliceMemory {
  SliceMemory(const Spokes& spokes, const Strips& strips)
      : tables(SliceTables::bytes(spokes, strips)),
        for_each_thread(round_up(strips.own * slice_lanes() * complex_bytes, 64)),
        for_each_slice(strips.starts.back() * complex_bytes) {}

  Index workspace(int threads, Index together) const {
    return threads * for_each_thread + together * for_each_slice;
  }

  Index tables;
  Index for_each_thread;
  Index for_each_slice;
};

struct SliceTeam {
  int threads = 0;
  Index together = 0;
};

/// The threads and slices that do the most at a time within `memory`. Both are 0 if nothing fits.
SliceTeam choose_slice_team(const Spokes& spokes, int most_threads, Index memory, Index rows) {
  SliceTeam best;
  const Index most_together = std::clamp<Index>(rows, 1, slice_lanes());
  for (int threads = most_threads; threads * most_together > best.threads * best.together;
       threads -= std::max(1, threads / 8)) {
    const SliceMemory needs(spokes, Strips(spokes, threads));
    const Index left = memory - needs.tables - needs.workspace(threads, 0);
    const Index together = std::min(left / needs.for_each_slice, most_together);
    if (threads * together > best.threads * best.together) best = {threads, together};
  }
  return best;
}

}  // namespace

Index back_projection_bytes(const SliceGeometry& geometry, int threads, Index together) {
  const Spokes spokes = checked_spokes(geometry);
  const SliceMemory needs(spokes, Strips(spokes, threads));
  return needs.tables + needs.workspace(threads, std::clamp<Index>(together, 1, slice_lanes()));
}

struct BackProjector::State {
  SliceTables tables;
  SliceTeam team;
  SliceMemory needs;
  Buffer memory;
};

BackProjector::BackProjector(const SliceGeometry& geometry, int threads, Index memory, Index rows) {
  Spokes spokes = checked_spokes(geometry);
  const SliceTeam team = choose_slice_team(spokes, threads, memory, rows);
  if (team.threads == 0) {
    fail({ErrorKind::memory, "too_little_memory"},
         "a slice of {} x {} voxels needs {}, and the memory budget leaves {}. Raise `memory=`.",
         spokes.size, spokes.size, format_bytes(back_projection_bytes(geometry, 1, 1)),
         format_bytes(std::max<Index>(memory, 0)));
  }
  Strips strips(spokes, team.threads);
  const SliceMemory needs(spokes, strips);
  state_ = std::make_unique<State>(State{{geometry, std::move(spokes), std::move(strips)},
                                         team,
                                         needs,
                                         Buffer(needs.workspace(team.threads, team.together))});
}

BackProjector::~BackProjector() = default;

Index BackProjector::together() const {
  return state_->team.together;
}

void BackProjector::run(const View& sinograms, const View& slices,
                        const std::function<void(Index)>& report) {
  if (slices.box.empty()) return;
  const SliceTables& tables = state_->tables;
  const int threads = state_->team.threads;
  const auto memory_of = [this](int thread) {
    return reinterpret_cast<float*>(state_->memory.bytes().data() +
                                    thread * state_->needs.for_each_thread);
  };
  const Range rows = slices.box.range(axis_z);
  for (Index z = rows.begin; z < rows.end; z += together()) {
    const Range now{z, std::min(z + together(), rows.end)};
    const SliceGroup group{tables, memory_of(threads), together(),
                           sinograms.sub(sinograms.box.with(axis_z, now)),
                           slices.sub(slices.box.with(axis_z, now))};
    // A thread takes `batch` neighbours at a time, since they share lines of the cache.
    const auto run_stage = [&](auto* stage, Range items, Index batch) {
      const auto work = [&](Index i, int thread) {
        const Index first = items.begin + i * batch;
        for (Index item = first; item < std::min(first + batch, items.end); ++item)
          stage(group, item, memory_of(thread));
      };
      for_each_in_parallel(ceil_div(items.size(), batch), threads, work, [&](Index /*done*/) {
        if (report) report(z - rows.begin);
      });
    };
    const Range ys = slices.box.range(axis_y);
    run_stage(filter_projections, {0, std::ssize(tables.pairs)}, 4);
    run_stage(grid_strip, {0, tables.strips.count()}, 1);
    run_stage(finish_rows, {ys.begin / 2, ceil_div(ys.end, 2)}, 4);
  }
  if (report) report(rows.size());
}

void back_project(const SliceGeometry& geometry, const View& sinograms, const View& slices,
                  Context& context) {
  const Index least = context.baseline() + back_projection_bytes(geometry, 1, 1);
  if (least > context.memory()) refuse_budget(context, least, "a slice of this size");
  const Index rows = slices.box.extent(axis_z);
  const Index slice_bytes = slices.byte_count() / std::max<Index>(rows, 1);
  BackProjector(geometry, context.threads(), context.memory() - context.baseline(), rows)
      .run(sinograms, slices, [&](Index done) {
        context.progress("reconstructing", done * slice_bytes, slices.byte_count());
      });
}

}  // namespace voxmill::tomography
