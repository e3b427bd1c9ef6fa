// A step that knows nothing of GPUs is right on every device.

#include "contract.h"
#include "engine/planner.h"
#include "engine/run.h"
#include "ops/astype/cast.h"

namespace voxmill::test {
namespace {

/// Adds to each float the next one along x, in plain loops and by way of its scratch.
class AddNeighbour final : public Step {
 public:
  using Step::Step;

  Range input_range(int axis, Range output) const override {
    return axis == axis_x ? Range{output.begin, std::min(output.end + 1, info().shape[axis])}
                          : output;
  }
  Index input_extent(int axis, Index output) const override {
    return axis == axis_x ? output + 1 : output;
  }
  Index scratch_bytes(const Shape& output) const override {
    return Scratch::footprint(product(output) * 4);
  }

  void apply(const View& in, const View& out, const Device& /*device*/,
             Scratch& scratch) const override {
    Scratch::Frame frame(scratch);
    const View sums = frame.take(DType::float32, out.box);
    for_each_position(out.box, [&](const Shape& at) {
      Shape next = at;
      next[axis_x] = std::min(at[axis_x] + 1, info().shape[axis_x] - 1);
      *reinterpret_cast<float*>(sums.at(at)) = load<float>(in.at(at)) + load<float>(in.at(next));
    });
    copy(sums, out);
  }
};

/// Takes rows of at most 16 voxels, and lets no device write to its memory.
class RowSink final : public Sink {
 public:
  explicit RowSink(const View& all) : Sink({.chunk = {1, 1, 1, 1, 16}}), all_(all) {}

  void write(const View& voxels, Worker& /*worker*/) override {
    copy(voxels, all_.sub(voxels.box));
  }

 private:
  View all_;
};

TEST(Contract, StepsWithoutAGpuKernelRunOnTheCpu) {
  const Shape shape = usual_shape();
  Voxels in = uniform(DType::float32, shape, 0, 100);
  const Index last = shape[axis_x] - 1;
  const auto pair_at = [&](Shape at, Index step) {
    at[axis_x] = std::min(at[axis_x] + step, last);
    const float own = in.at<float>(at);
    at[axis_x] = std::min(at[axis_x] + 1, last);
    return own + in.at<float>(at);
  };
  const auto check = [&](const SourcePtr& source, const SinkPtr& sink) {
    // The casts run on the device, so one step comes before its kernels and one after.
    Chain chain(source, info_of(in.view()));
    chain = chain.then(std::make_shared<AddNeighbour>(chain.info()));
    for (const DType dtype : {DType::float64, DType::float32})
      chain = chain.then(make_cast(chain.info(), dtype));
    chain = chain.then(std::make_shared<AddNeighbour>(chain.info()));

    const Pass pass{chain, {{shape, ones, sink}}};
    Context context({.device = device_name(), .profile = [](auto&& /*text*/) {}});
    const Plan plan = make_plan(pass, context);
    EXPECT_LE(run(pass, plan, context).scratch_used, plan.scratch_bytes);
    const bool on_gpu = device().accelerator() != nullptr;
    EXPECT_EQ(context.timings()->entries().contains("steps on the CPU"), on_gpu);
    EXPECT_EQ(context.timings()->entries().contains("convert"), on_gpu);
  };
  const auto expected = [&](const Shape& at) { return pair_at(at, 0) + pair_at(at, 1); };

  Voxels out(DType::float32, shape);
  check(std::make_shared<CountingSource>(in.view(), shape, true),
        std::make_shared<RowSink>(out.view()));
  expect_near(out.view(), expected, 0);

  // The same holds between arrays, which may lie on the device.
  in_every_way([&](Arrays& arrays) {
    Voxels result(DType::float32, shape);
    const View there = arrays.place(result.view());
    check(make_memory_source(arrays.place(in.view()), false, nullptr), make_memory_sink(there));
    arrays.collect();
    expect_near(result.view(), expected, 0);
  });
}

}  // namespace
}  // namespace voxmill::test
