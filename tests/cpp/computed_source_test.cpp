// A source that is computed from another volume.

#include <thread>

#include "engine/computed/source.h"
#include "engine/window.h"
#include "engine/work.h"
#include "support.h"

namespace voxmill::test {
namespace {

/// Swaps z and x of a cube, which no step can do. `on_call` sees each call's context.
Chain transposed(const Chain& input, const std::function<void(const Context&)>& on_call) {
  static constexpr Order order{axis_t, axis_c, axis_x, axis_y, axis_z};
  return computed_from(input, {.info = input.info(),
                               .grain = {1, 1, 16, 16, 16},
                               .least_memory = window_budget(input, Context({})),
                               .input_box = [](const Box& box) { return permute(box, order); },
                               .compute =
                                   [=](const View& out, Context& context) {
                                     on_call(context);
                                     read_window(input, out.permuted(order), context, "");
                                   }});
}

TEST(ComputedSource, GetsTheThreadsAndTheMemoryThatItsRunLeaves) {
  const Shape shape{1, 1, 160, 160, 160};
  Voxels noise = Voxels::noise(DType::uint16, shape, 4);
  const Chain input(std::make_shared<CountingSource>(noise.view(), Shape{1, 1, 16, 16, 16}, false),
                    info_of(noise.view()));
  int calls = 0;
  const Chain once = transposed(input, [](const Context&) {});
  const Chain twice =
      transposed(once, [&, caller = std::this_thread::get_id()](const Context& own) {
        ++calls;
        EXPECT_EQ(std::this_thread::get_id(), caller);
        EXPECT_EQ(own.threads(), 3);
        EXPECT_LT(own.memory(), 24 * mebibyte);
      });
  Voxels result(DType::uint16, shape);
  Voxels halved(DType::uint16, {1, 1, 80, 80, 80});
  Index done = 0;
  Context context({.threads = 3, .memory = 24 * mebibyte, .progress = [&](const Progress& now) {
                     EXPECT_LE(std::exchange(done, now.done), now.done);
                   }});
  Work work({{twice,
              {{shape, ones, make_memory_sink(result.view())},
               {{1, 1, 80, 80, 80}, {1, 1, 2, 2, 2}, make_memory_sink(halved.view())}},
              BlockMethod::stride}},
            context, "");
  work.run();
  EXPECT_GT(calls, 1);
  EXPECT_TRUE(result == noise);
  EXPECT_EQ(halved.at<std::uint16_t>({0, 0, 79, 1, 40}),
            noise.at<std::uint16_t>({0, 0, 158, 2, 80}));
  EXPECT_LE(work.report().peak_bytes, 24 * mebibyte);
}

TEST(ComputedSource, StopsWhenTheProgressCallbackThrows) {
  struct Stop : std::exception {};
  const Info info = info_of(View::dense(nullptr, DType::uint8, Box::of(ones)));
  const auto endless = [](const View& /*out*/, Context& context) {
    for (int i = 0; i < 1000; ++i) {
      context.progress("", 1, 2);
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    ADD_FAILURE() << "it was not stopped";
  };
  Voxels voxel(DType::uint8, ones);
  const Chain volume = computed_from({make_memory_source(voxel.view(), false, nullptr), info},
                                     {info, ones, mebibyte, std::identity(), endless});
  Context context({.progress = [calls = 0](const Progress&) mutable {
    if (++calls == 3) throw Stop();
  }});
  EXPECT_THROW(read_window(volume, voxel.view(), context, ""), Stop);
}

}  // namespace
}  // namespace voxmill::test
