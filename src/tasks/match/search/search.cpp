#include "tasks/match/search/search.h"

#include <numeric>

#include "base/error.h"
#include "engine/parallel.h"
#include "engine/planner.h"
#include "engine/work.h"
#include "tasks/match/search/maps.h"
#include "tasks/match/search/spot_check.h"

namespace voxmill::matching {
namespace {

using Clock = std::chrono::steady_clock;

/// Up to this contrast, single precision gets a local variance right to about 1e-5 of a typical
/// one.
constexpr double most_contrast_for_float = 200;
/// This limit is relative to the variance of a tile's quietest parts, which in even noise is
/// several times less than the typical one.
constexpr double most_contrast_for_quiet_parts = 3000;
constexpr double most_contrast_for_double = 1e10;

/// How many rotations the CPU tries at the checked voxels of each tile, beside those that won
/// there.
constexpr Index checked_rivals = 12;

/// An error of the device that scores, and not of the input or the output.
struct DeviceFault : Error {
  explicit DeviceFault(const Error& error) : Error(error) {}
};

template <class Action>
auto on_device(const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw DeviceFault(error);
  }
}

void refuse_extremes(const VolumeReader& tomogram) {
  naming(tomogram.file(), [] {
    fail({ErrorKind::mismatch, "extreme_voxels"},
         "some voxels lie so far above the noise that the scores around them would be wrong. Clip "
         "them, or pass `suppress_beads=`. To a simulation without noise, add some.");
  });
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::vector<Index> distinct_rotations(const std::vector<Rotation>& rotations) {
  std::vector<Index> indices(rotations.size());
  std::iota(indices.begin(), indices.end(), 0);
  const auto matrix = [&](Index i) -> const Rotation& { return rotations[i]; };
  std::ranges::stable_sort(indices, {}, matrix);
  indices.erase(std::ranges::unique(indices, {}, matrix).begin(), indices.end());
  std::ranges::sort(indices);
  return indices;
}

}  // namespace

/// One call of Search::run.
struct Search::Request {
  std::span<const Index> rotations;
  Sink& scores;
  Sink& indices;
  Trials trials;
};

/// The memory for tiles of one layout, and the work on each.
class Search::Tiles {
 public:
  Tiles(Search& search, const TileLayout& layout)
      : search_(search),
        particle_(search.inputs_.particle),
        layout_(layout),
        reading_(quiet_context(search.context_, search.reading_bytes_)),
        image_(search.inputs_.tomogram, search.inputs_.target_mask, layout, search.inputs_.fill,
               particle_.score() == Score::mcc),
        scorers_(search.accelerators_.empty() ? layout.threads
                                              : static_cast<int>(search.accelerators_.size())) {
    const Timings::Scope timed(search.context_.timings());
    std::vector<std::unique_ptr<Correlator>> members;
    for (const Device* const device : search.devices_)
      members.push_back(
          on_device([&] { return make_correlator(*device, layout, particle_.probe()); }));
    correlator_ = split_between(std::move(members));
    if (!search.accelerators_.empty())
      spot_check_.emplace(particle_, search.inputs_.rotations, layout, image_,
                          search.context_.options().device);
  }

  const Shape& shape() const { return layout_.valid; }

  /// Searches one tile. Returns false, with nothing done, if it needs double precision. Nothing of
  /// a tile is written or counted before its scores have passed the spot check.
  bool search(const Box& box, Request& request) {
    Tally& tally = search_.tally_;
    const Index batches = batch_count(request.rotations);
    Clock::time_point start = Clock::now();
    const auto work =
        static_cast<double>(box.size()) * static_cast<double>(request.rotations.size());
    report(0);
    const bool wanted = image_.read(box, reading_);
    if (wanted && !load(box)) return false;
    tally.loading += seconds_since(std::exchange(start, Clock::now()));
    Trials trials;
    if (wanted) {
      if (spot_check_ && !has_checked_first_batch_)
        check_first_batch(*spot_check_, request.rotations);
      trials = score(request.rotations, [&](Index done) {
        report(work * static_cast<double>(done) / static_cast<double>(batches));
      });
      if (spot_check_) check(*spot_check_, request.rotations, checked_rivals);
    }
    tally.scoring += seconds_since(std::exchange(start, Clock::now()));
    write(box, wanted, request);
    request.trials = request.trials + Trials{trials.count, trials.squares * factor_ * factor_};
    tally.writing += seconds_since(start);
    tally.done += work;
    return true;
  }

  /// Estimates the seconds for a tile from one batch for each scorer, on a tile of zeros.
  double time_tile() {
    const std::vector<double> zeros(layout_.size[axis_y] * layout_.size[axis_x]);
    const std::vector<std::uint8_t> all(zeros.size(), 1);
    on_device([&] {
      correlator_->begin(layout_.valid, 1);
      for (Index z = 0; z < layout_.size[axis_z]; ++z) correlator_->load(z, zeros, false, 0);
      for (Index z = 0; z < layout_.valid[axis_z]; ++z) correlator_->set_searched(z, all);
    });
    double least = std::numeric_limits<double>::infinity();
    const std::span<const Index> rotations = search_.distinct_;
    // The first round may have to compile, but a slow one is exact enough.
    for (int round = 0; round < 3 && (round == 0 || least < 10); ++round) {
      search_.context_.progress("estimating", 0, 1);
      const Clock::time_point start = Clock::now();
      score(rotations.first(std::min(scorers_ * layout_.batch, std::ssize(rotations))), {});
      least = std::min(least, seconds_since(start));
    }
    constexpr Index loading = 6;  // Loading a tile takes about as long as this many rounds.
    return least * static_cast<double>(ceil_div(batch_count(rotations), scorers_) + loading);
  }

 private:
  Index batch_count(std::span<const Index> rotations) const {
    return ceil_div(std::ssize(rotations), layout_.batch);
  }

  void report(double work) const {
    const Index total = 4 * product(search_.inputs_.tomogram.shape());
    const double share = (search_.tally_.done + work) / search_.expected_;
    search_.context_.progress(
        "matching", std::min(static_cast<Index>(share * static_cast<double>(total)), total - 1),
        total);
  }

  bool load(const Box& box) {
    const Contrast contrast = image_.contrast(layout_.threads);
    double centre = contrast.centre;
    double scale = 1 / contrast.spread;
    double magnitude = 0;
    if (particle_.normalises()) {
      // A hot voxel's square spreads its rounding error over the whole tile.
      magnitude =
          contrast.mean_square + 4 * contrast.square_rms / std::sqrt(particle_.mask_voxels());
      const bool suits_float32 =
          magnitude <= most_contrast_for_float &&
          magnitude <= most_contrast_for_quiet_parts * contrast.quiet * contrast.quiet;
      if (!layout_.float64 && !suits_float32) return false;
      if (!(magnitude <= most_contrast_for_double)) refuse_extremes(search_.inputs_.tomogram);
      factor_ = 1;
    } else {
      if (particle_.score() == Score::cc) centre = 0;
      const double greatest = contrast.greatest + std::abs(contrast.centre - centre);
      scale = greatest > 1e-300 ? 1 / greatest : 1;
      factor_ = particle_.scale() / scale;
    }
    loaded_ = {box, centre, scale, magnitude};
    on_device([&] { hand_over(box, centre, scale, magnitude); });
    return true;
  }

  void hand_over(const Box& box, double centre, double scale, double magnitude) {
    correlator_->begin(box.shape(), magnitude);
    for_each_in_parallel(box.extent(axis_z), layout_.threads, [&](Index z, int /*thread*/) {
      std::vector<std::uint8_t> searched(box.extent(axis_y) * box.extent(axis_x));
      image_.searched(z, searched);
      correlator_->set_searched(z, searched);
    });
    if (particle_.normalises() && layout_.scoring == Scoring::plain) {
      transform(centre, scale, true);
      correlator_->divide_by_deviation();
    }
    transform(centre, scale, false);
  }

  void transform(double centre, double scale, bool for_deviation) {
    std::vector<std::vector<double>> planes(layout_.threads);
    for_each_in_parallel(layout_.size[axis_z], layout_.threads, [&](Index z, int thread) {
      planes[thread].resize(layout_.size[axis_y] * layout_.size[axis_x]);
      image_.plane(z, centre, scale, planes[thread]);
      correlator_->load(z, planes[thread], for_deviation, thread);
    });
    for_each_in_parallel(correlator_->parts(), layout_.threads,
                         [&](Index part, int thread) { correlator_->transform(part, thread); });
  }

  Trials score_batch(std::span<const Index> rotations, int scorer) {
    const Point centre = box_centre(particle_.shape());
    std::vector<Pose> poses;
    for (const Index i : rotations.first(std::min(layout_.batch, std::ssize(rotations))))
      poses.push_back({i, rigid_map(search_.inputs_.rotations[i], centre)});
    return on_device([&] { return correlator_->score(poses, scorer); });
  }

  /// The trials are added in an order that threads do not change.
  Trials score(std::span<const Index> distinct, const std::function<void(Index)>& done) {
    std::vector<Trials> trials(batch_count(distinct));
    const auto score_one = [&](Index batch, int scorer) {
      trials[batch] = score_batch(distinct.subspan(batch * layout_.batch), scorer);
    };
    for_each_in_parallel(std::ssize(trials), scorers_, score_one, done);
    return std::accumulate(trials.begin(), trials.end(), Trials{});
  }

  Trials check(const SpotCheck& spots, std::span<const Index> scored, Index rivals) const {
    return on_device([&] { return spots.check(*correlator_, loaded_, scored, rivals); });
  }

  /// Checks what the best of many scores cannot show: the sums that give sigma, on each device, and
  /// the ranking of a whole batch. Scoring these rotations again later changes no best score.
  void check_first_batch(const SpotCheck& spots, std::span<const Index> rotations) {
    std::vector<Trials> claims;
    for (int scorer = 0; scorer < scorers_; ++scorer)
      claims.push_back(score_batch(rotations.first(1), scorer));
    const Trials found = check(spots, rotations.first(1), 1);
    for (const Trials& own : claims) on_device([&] { spots.check_sums(own, found); });
    const auto batch = rotations.first(std::min(layout_.batch, std::ssize(rotations)));
    score_batch(batch, scorers_ - 1);
    check(spots, batch, std::ssize(batch));
    has_checked_first_batch_ = found.count > 0;
  }

  void write(const Box& box, bool wanted, const Request& request) const {
    const Index area = box.extent(axis_y) * box.extent(axis_x);
    const double limit = particle_.normalises() ? 1 : std::numeric_limits<float>::max();

    for_each_in_parallel(box.extent(axis_z), layout_.threads, [&](Index z, int thread) {
      std::vector<double> exact(area);
      std::vector<float> scores(area);
      std::vector<float> indices(area);
      std::vector<std::uint8_t> searched(area);
      if (wanted) {
        on_device([&] { correlator_->read(z, exact, indices); });
        image_.searched(z, searched);
      }
      for (Index i = 0; i < area; ++i) {
        scores[i] = searched[i] != 0
                        ? static_cast<float>(std::clamp(exact[i] * factor_, -limit, limit)) + 0.0F
                        : 0;
        if (searched[i] == 0) indices[i] = -1;
      }

      const Box plane = box.with(axis_z, {box.begin[axis_z] + z, box.begin[axis_z] + z + 1});
      write_floats(request.scores, scores, plane, thread);
      write_floats(request.indices, indices, plane, thread);
    });
  }

  Search& search_;
  const Particle& particle_;
  TileLayout layout_;
  Context reading_;
  TileImage image_;
  int scorers_;
  std::unique_ptr<Correlator> correlator_;
  std::optional<SpotCheck> spot_check_;  ///< Only accelerators are checked.
  bool has_checked_first_batch_ = false;
  LoadedTile loaded_;
  double factor_ = 1;  ///< It turns the correlator's scores into the true ones.
};

Search::~Search() = default;

Search::Search(const SearchInputs& inputs, Context& context, std::optional<Shape> region)
    : inputs_(inputs),
      context_(context),
      region_(region.value_or(inputs.tomogram.shape())),
      distinct_(distinct_rotations(inputs.rotations)) {
  const Particle& particle = inputs.particle;
  reading_bytes_ = std::max(inputs.tomogram.reading_bytes(context),
                            inputs.target_mask ? inputs.target_mask->reading_bytes(context) : 0);
  // The process's baseline was taken before the rotations were made.
  fixed_bytes_ = context.baseline() + reading_bytes_ + particle.shared_bytes() +
                 std::ssize(inputs.rotations) * Index{2 * sizeof(Rotation)};
  const bool has_fallen_back = inputs.cpu_fallback && inputs.cpu_fallback->is_taken;
  devices_ = has_fallen_back ? std::vector{&cpu_device()} : context.devices();
  for (const Device* const device : devices_) {
    if (device->accelerator() != nullptr) accelerators_.push_back(device->accelerator());
  }
  plan_for(region_);
}

void Search::plan_for(const Shape& region) {
  tiles_.reset();
  region_ = region;
  Index device_budget = std::numeric_limits<Index>::max();
  try {
    for (const Accelerator* const accelerator : accelerators_)
      device_budget = std::min(device_budget, on_device([&] { return accelerator->free_bytes(); }));
    plan(device_budget);
  } catch (const DeviceFault& fault) {
    if (!fall_back(fault)) throw;
  }
}

bool Search::fall_back(const Error& fault) {
  if (accelerators_.empty() || !inputs_.cpu_fallback) return false;
  context_.warn("cpu_fallback", "the search goes on on the CPU, since {} has failed: {}",
                context_.options().device, fault.what());
  inputs_.cpu_fallback->is_taken = true;
  tiles_.reset();
  accelerators_.clear();
  devices_ = {&cpu_device()};
  plan(std::numeric_limits<Index>::max());
  return true;
}

void Search::plan(Index device_budget) {
  const SearchInputs& inputs = inputs_;
  const Context& context = context_;
  const Device& device = *devices_[0];
  const Particle& particle = inputs.particle;
  const Index budget = context.memory() - fixed_bytes_;
  // A few voxels may by chance be so alike that their variance is lost in single precision.
  const double fewest = particle.mask_voxels() * (particle.score() == Score::mcc ? 0.3 : 1);
  const bool float64 = inputs.float64 || (particle.normalises() && fewest < 30);
  SearchProblem problem{region_,
                        {.kernel = particle.kernel_shape(),
                         .scoring = particle.scoring(),
                         .float64 = float64,
                         .threads = context.threads(),
                         .filter_voxels = particle.filter_voxels()},
                        ceil_div(std::ssize(distinct_), 2),
                        TileImage::voxel_bytes(inputs.tomogram, inputs.target_mask.has_value()),
                        mebibyte,
                        static_cast<int>(accelerators_.size()),
                        device_budget - particle.shared_bytes()};
  problem.tile.threads =
      static_cast<int>(std::min<Index>(context.threads(), std::max<Index>(problem.pairs, 2)));
  plan_ = plan_search(problem, budget, device);
  if (particle.normalises() && !float64) {
    problem.region = plan_.tile.valid;
    problem.tile.float64 = true;
    float64_plan_ = plan_search(problem, std::min(budget, plan_.bytes), device);
  }
  if (const Index least =
          std::max(plan_.device_bytes, float64_plan_ ? float64_plan_->device_bytes : 0);
      least > problem.device_budget) {
    on_device([&] {
      fail(ErrorKind::memory,
           "device '{}' has {} to spare, and the least search needs {}. Free some, or pass "
           "`device=cpu`.",
           context.options().device, format_bytes(device_budget),
           format_bytes(least + particle.shared_bytes()));
    });
  }
  if (peak_bytes() <= context.memory()) return;
  problem.region = region_;
  const Index least = std::max(plan_search(problem, 0, device).bytes + fixed_bytes_, peak_bytes());
  refuse_budget(context, least, {}, "More is much faster.");
}

Search::Tiles& Search::tiles(bool in_float64) {
  if (tiles_ && tiles_use_float64_ == in_float64) return *tiles_;
  tiles_.reset();
  tiles_use_float64_ = in_float64;
  while (true) {
    const SearchPlan chosen = in_float64 ? float64_plan_.value_or(plan_) : plan_;
    try {
      tiles_ = std::make_unique<Tiles>(*this, chosen.tile);
      return *tiles_;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::memory || accelerators_.empty()) throw;
    }
    plan(inputs_.particle.shared_bytes() + chosen.device_bytes * 2 / 3);
  }
}

Index Search::peak_bytes() const {
  return fixed_bytes_ + std::max(plan_.bytes, float64_plan_ ? float64_plan_->bytes : 0);
}

std::vector<Box> Search::search(const Box& region, bool in_float64, Request& request) {
  std::vector<Box> left;
  // This is a stack. A box is cut into tiles only when its turn comes, as the tiles change with the
  // device.
  std::vector<Box> pending{region};
  while (!pending.empty()) {
    const Box box = pending.back();
    try {
      Tiles& own = tiles(in_float64);
      const Grid grid{own.shape(), box.begin};
      const Box cells = grid.cells(box);
      if (cells.size() == 1 && !own.search(box, request)) left.push_back(box);
      pending.pop_back();
      for (Index i = cells.size() - 1; cells.size() > 1 && i >= 0; --i)
        pending.push_back(intersect(grid.box(cells.position(i)), box));
    } catch (const DeviceFault& fault) {
      if (!fall_back(fault)) throw;
    }
  }
  return left;
}

Trials Search::run(const Box& box, Range rotations, Sink& scores, Sink& indices) {
  Request request{std::span(distinct_).subspan(rotations.begin, rotations.size()), scores, indices};
  const std::vector<Box> in_float64 = search(box, false, request);
  tally_.float64_tiles += std::ssize(in_float64);
  for (const Box& tile : in_float64) search(tile, true, request);
  tally_.trials += request.trials.count;
  return request.trials;
}

void Search::conclude() {
  tiles_.reset();
  const Index total = 4 * product(inputs_.tomogram.shape());
  context_.progress("matching", total, total);
  if (tally_.float64_tiles > 0) {
    context_.note(
        "float64_tiles",
        "hot voxels or uneven contrast made {} too uneven for single precision, and double "
        "precision is slower.",
        counted(tally_.float64_tiles, "tile"));
  }
  if (const auto& profile = context_.options().profile) {
    profile(fmt::format(
                "{}\n{:<8} {:>10}\n{:<8} {:>10.3f}\n{:<8} {:>10.3f}   {:.2f} ns per voxel and "
                "rotation\n{:<8} {:>10.3f}\n",
                describe(), "stage", "elapsed s", "load", tally_.loading, "score", tally_.scoring,
                1e9 * tally_.scoring / std::max(tally_.trials, 1.0), "write", tally_.writing) +
            context_.timings()->describe());
  }
}

SearchTotals Search::totals(const Trials& trials) const {
  return {std::sqrt(trials.squares / std::max(trials.count, 1.0)),
          std::llround(trials.count / static_cast<double>(distinct_.size())), rotation_count()};
}

std::string Search::describe() const {
  const Info& info = inputs_.tomogram.info();
  const Particle& particle = inputs_.particle;
  const TileLayout& tile = plan_.tile;
  const std::string_view mask =
      !particle.normalises() ? "no mask"
      : particle.is_mask_spherical()
          ? "a spherical mask"
          : "a mask that is rotated with it, which takes three times as long";
  return labelled_line("tomogram", info.format(info.shape)) +
         labelled_line("template",
                       fmt::format("{}, with {}", info.format(particle.shape()), mask)) +
         labelled_line("score", fmt::format("{}, in {}", score_name(particle.score()),
                                            tile.float64 ? "float64" : "float32")) +
         labelled_line("rotations", fmt::to_string(inputs_.rotations.size())) +
         labelled_line("tiles", fmt::format("{} of {}, each from a transform of {}",
                                            Grid{tile.valid}.cells(Box::of(info.shape)).size(),
                                            info.format(tile.valid), info.format(tile.size))) +
         labelled_line("threads", fmt::to_string(tile.threads)) +
         (accelerators_.empty()
              ? ""
              : labelled_line("device",
                              fmt::format("{}, with {} for batches of {} rotations",
                                          context_.options().device,
                                          format_bytes(plan_.device_bytes), tile.batch))) +
         labelled_line(
             "memory",
             fmt::format("at most {} of the {} allowed",
                         format_bytes(std::max(peak_bytes(),
                                               context_.baseline() + particle.loading_bytes())),
                         format_bytes(context_.memory())));
}

double Search::estimate() {
  double seconds = 0;
  try {
    seconds = tiles(false).time_tile();
  } catch (const DeviceFault& fault) {
    if (!fall_back(fault)) throw;
    return estimate();
  }
  tiles_.reset();
  return seconds * static_cast<double>(
                       Grid{plan_.tile.valid}.cells(Box::of(inputs_.tomogram.shape())).size());
}

}  // namespace voxmill::matching
