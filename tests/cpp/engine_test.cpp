// The central property: however a pass is cut up and scheduled, its voxels are those of the same
// steps applied to the whole volume at once, and it keeps to its plan.

#include <rapidcheck.h>

#include "engine/planner.h"
#include "engine/run.h"
#include "ops/astype/cast.h"
#include "ops/bin/bin.h"
#include "ops/normalize/normalize.h"
#include "ops/resample/resample.h"
#include "support.h"

namespace voxmill::test {
namespace {

/// Keeps what it is given, and checks the contract of a sink.
class RecordingSink final : public Sink {
 public:
  RecordingSink(DType dtype, const Shape& shape, const Shape& chunk, const Shape& file)
      : Sink({.chunk = chunk, .file = file, .open_file_bytes = 100}), voxels_(dtype, shape) {}

  void write(const View& voxels, Worker& /*worker*/) override {
    const View all = voxels_.view();
    for (int axis = 0; axis < rank; ++axis) {
      const Index chunk = layout().chunk[axis];
      EXPECT_EQ(voxels.box.begin[axis] % chunk, 0);
      EXPECT_TRUE(voxels.box.end[axis] % chunk == 0 || voxels.box.end[axis] == all.box.end[axis]);
    }
    copy(voxels, all.sub(voxels.box));
    written_ += voxels.box.size();
  }

  const Voxels& voxels() const { return voxels_; }
  Index written() const { return written_; }

 private:
  Voxels voxels_;
  std::atomic<Index> written_ = 0;
};

Index pick(Index low, Index high) {
  return *rc::gen::resize(100, rc::gen::inRange<Index>(low, high + 1));
}

Shape pick_shape(const Shape& most) {
  Shape shape{};
  for (int axis = 0; axis < rank; ++axis) shape[axis] = pick(1, most[axis]);
  return shape;
}

StepPtr pick_step(const Info& info) {
  const Index kind = pick(0, 5);
  if (kind == 3) return make_normalize(info, {.low = -100, .high = 30000, .gamma = 0.7});
  if (kind == 4)
    return make_bin(info, pick_shape({1, 1, 3, 3, 3}), static_cast<BlockMethod>(pick(0, 5)));
  if (kind == 5) {
    Shape shape = info.shape;
    for (const int axis : spatial_axes)
      shape[axis] = pick(0, 3) == 0 ? shape[axis] : pick(1, axis == axis_z ? 40 : 150);
    return make_resample(info, shape, static_cast<Interpolation>(pick(0, 2)), pick(0, 1) == 1);
  }
  if (kind == 0) return make_cast(info, real_dtypes.at(pick(1, 8)));
  Box box = Box::of(info.shape);
  for (int axis = 0; axis < rank; ++axis) {
    box.begin[axis] = pick(0, info.shape[axis] / 3);
    box.end[axis] -= pick(0, info.shape[axis] / 3);
  }
  return make_slice(info, box, kind == 1 ? ones : pick_shape({2, 2, 3, 3, 3}));
}

Voxels compute_at_once(const Chain& volume, const View& input) {
  Voxels whole(volume.info().dtype, volume.info().shape);
  Scratch scratch;
  Scratch::Frame frame(scratch);
  volume.compute(input, whole.view().box, whole.view(), cpu_device(), frame);
  return whole;
}

/// The budget that a refusal names.
Index least_budget(const Pass& pass) {
  try {
    make_plan(pass, Context({.memory = 1}));
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), "too_little_memory");
    return parse_bytes(error.option().substr(std::strlen("memory=")));
  }
  return 0;
}

void check_one_pass() {
  Voxels input = Voxels::noise(real_dtypes.at(pick(1, 8)), pick_shape({2, 2, 50, 130, 170}), 5);
  const auto source = std::make_shared<CountingSource>(
      input.view(), pick_shape({2, 2, 20, 130, 170}), pick(0, 3) == 0);
  Pass pass{Chain(source, info_of(input.view())), {}, static_cast<BlockMethod>(pick(0, 5))};
  for (Index n = pick(0, 3); n > 0; --n)
    pass.volume = pass.volume.then(pick_step(pass.volume.info()));

  const DType dtype = pass.volume.info().dtype;
  std::vector<Voxels> expected{compute_at_once(pass.volume, input.view())};
  std::vector<std::shared_ptr<RecordingSink>> sinks;
  for (Index k = 0, count = pick(1, 4); k < count; ++k) {
    Level level{pass.volume.info().shape};
    if (k > 0) {
      level.factors = pick_shape({1, 1, 3, 3, 3});
      const bool down = pick(0, 3) == 0;
      for (int axis = 0; axis < rank; ++axis) {
        const Index finer = pass.levels.back().shape[axis];
        const Index factor = level.factors[axis];
        level.shape[axis] = down ? std::max<Index>(1, finer / factor) : ceil_div(finer, factor);
      }
      Voxels next(dtype, level.shape);
      Scratch scratch;
      cpu_device().reduce(expected.back().view(), next.view(), level.factors, pass.method, scratch);
      expected.push_back(std::move(next));
    }
    const Shape chunk = pick_shape({1, 2, 16, 40, 40});
    Shape file = pick_shape({1, 1, 3, 3, 3});
    for (int axis = 0; axis < rank; ++axis) file[axis] *= chunk[axis];
    level.sink =
        sinks.emplace_back(std::make_shared<RecordingSink>(dtype, level.shape, chunk, file));
    pass.levels.push_back(level);
  }

  const Index memory = least_budget(pass) * *rc::gen::element(1, 1, 2, 100);
  Context context({.threads = static_cast<int>(pick(1, 9)), .memory = memory});
  const Plan plan = make_plan(pass, context);
  const Outcome outcome = run(pass, plan, context);
  RC_ASSERT(plan.peak_bytes <= memory);
  RC_ASSERT(outcome.scratch_used <= plan.scratch_bytes);
  RC_ASSERT(source->decodes() == plan.decodes);
  for (std::size_t k = 0; k < sinks.size(); ++k) {
    RC_ASSERT(sinks[k]->written() == product(pass.levels[k].shape));
    const bool equal = sinks[k]->voxels() == expected[k];
    RC_ASSERT(equal);
  }
}

TEST(Engine, VoxelsDoNotDependOnChunksBudgetOrThreads) {
  ::setenv("RC_PARAMS", "seed=1 max_success=150 noshrink=1", 0);
  EXPECT_TRUE(rc::check(&check_one_pass));
}

/// Planes of 512 x 512 into chunks 32 deep: a slab is 16 MiB.
std::pair<Plan, Index> run_planes(Index memory) {
  Voxels input(DType::uint16, {1, 1, 64, 512, 512});
  const auto source =
      std::make_shared<CountingSource>(input.view(), Shape{1, 1, 1, 512, 512}, false);
  const Shape shape = input.view().box.shape();
  const Shape chunk{1, 1, 32, 32, 32};
  const Pass pass{
      Chain(source, info_of(input.view())),
      {{shape, ones, std::make_shared<RecordingSink>(DType::uint16, shape, chunk, chunk)}}};
  Context context({.threads = 2, .memory = memory});
  const Plan plan = make_plan(pass, context);
  run(pass, plan, context);
  return {plan, source->decodes()};
}

TEST(Engine, DecodesEachChunkOnceWhereASlabFits) {
  const auto [plan, decodes] = run_planes(20 * mebibyte);
  EXPECT_EQ(decodes, 64);
  EXPECT_EQ(plan.decodes, 64);
}

TEST(Engine, DecodesAsOftenAsPlannedWhereNoSlabFits) {
  const auto [plan, decodes] = run_planes(10 * mebibyte);
  EXPECT_EQ(decodes, plan.decodes);
  EXPECT_EQ(decodes, 2 * 64);
}

}  // namespace
}  // namespace voxmill::test
