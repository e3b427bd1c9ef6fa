// A volume whose voxels a caller's function supplies.

#include <unistd.h>

#include <ranges>
#include <thread>

#include "support.h"
#include "voxmill/voxmill.h"

namespace voxmill::test {
namespace {

using Indices = std::vector<std::int64_t>;

/// An array of 20 x 300 x 400 in which each voxel holds its own place in C order.
LazyArray numbered(Indices chunks, std::function<void()> on_call = [] {}) {
  const auto read = [on_call = std::move(on_call)](const Indices& start, const ArrayView& out) {
    on_call();
    for_each_position(
        Box::of({1, 1, out.shape[0], out.shape[1], out.shape[2]}), [&](const Shape& at) {
          const auto value = static_cast<std::int32_t>(
              ((start[0] + at[2]) * 300 + start[1] + at[3]) * 400 + start[2] + at[4]);
          const Index offset =
              at[2] * out.strides[0] + at[3] * out.strides[1] + at[4] * out.strides[2];
          std::memcpy(static_cast<std::byte*>(out.data) + offset, &value, sizeof(value));
        });
  };
  return {DType::int32, {20, 300, 400}, read, std::move(chunks)};
}

std::vector<std::int32_t> values_of(const Volume& volume, const RunOptions& run = {}) {
  const Indices shape = volume.shape();
  std::vector<std::int32_t> values(shape[0] * shape[1] * shape[2]);
  volume.read({values.data(), DType::int32, shape}, run);
  return values;
}

std::filesystem::path unused_output() {
  return std::filesystem::path(testing::TempDir()) /
         ("lazy" + std::to_string(::getpid()) + ".zarr");
}

TEST(LazyVolume, AsksForEachChunkOnceAndWritesItsVoxels) {
  std::atomic<int> calls = 0;
  const Volume volume =
      lazy_volume(numbered({7, 128, 1000}, [&] { ++calls; }), {.scale = {2, 1, 1}});
  EXPECT_EQ(calls, 0);
  const Report report = volume.write(unused_output());
  EXPECT_EQ(calls, 3 * 3);
  EXPECT_EQ(report.decodes, 3 * 3);
  const Volume written = open(unused_output());
  EXPECT_EQ(written.scale(), (std::vector<double>{2, 1, 1}));
  const auto values = values_of(written);
  EXPECT_TRUE(std::ranges::equal(values, std::views::iota(0, 20 * 300 * 400)));
  std::filesystem::remove_all(unused_output());
}

TEST(LazyVolume, SpeaksInTheArraysOwnOrderOfAxes) {
  const Volume volume = lazy_volume(numbered({}), {.axes = "xyz"});
  EXPECT_EQ(volume.shape(), (Indices{400, 300, 20}));
  const auto values = values_of(volume.crop({{'z', {5, 7}}, {'y', {3, 4}}, {'x', {1, 3}}}));
  EXPECT_EQ(values, (std::vector{121205, 241205, 121206, 241206}));
}

/// The most calls that overlap when an array, each of whose calls takes 10 MiB, is read.
int most_calls_at_once(bool is_thread_safe, Index memory) {
  std::atomic<int> running = 0;
  std::atomic<int> most = 0;
  LazyArray array = numbered({1, 300, 400}, [&] {
    const int now = ++running;
    for (int known = most; known < now && !most.compare_exchange_weak(known, now);) {
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    --running;
  });
  array.memory = 10 * mebibyte;
  array.is_thread_safe = is_thread_safe;
  values_of(lazy_volume(array), {.threads = 8, .memory = memory});
  return most;
}

TEST(LazyVolume, CallsOverlapOnlyIfTheyMayAndTheirMemoryFits) {
  EXPECT_EQ(most_calls_at_once(false, gibibyte), 1);
  EXPECT_GT(most_calls_at_once(true, gibibyte), 2);
  EXPECT_LE(most_calls_at_once(true, 29 * mebibyte), 2);
  EXPECT_THROW(most_calls_at_once(true, 9 * mebibyte), Error);
}

template <class Exception>
void expect_to_pass_through(const Exception& exception) {
  // NOLINTNEXTLINE(bugprone-std-exception-baseclass,*-copy-constructor-throws): it may be anything
  const Volume volume = lazy_volume(numbered({4, 100, 100}, [&] { throw exception; }));
  EXPECT_THROW(values_of(volume), Exception);
  EXPECT_THROW(volume.statistics(), Exception);
  EXPECT_THROW(volume.normalize(), Exception);
  EXPECT_THROW(volume.write(unused_output()), Exception);
  EXPECT_FALSE(std::filesystem::exists(unused_output()));
}

TEST(LazyVolume, AnExceptionReachesTheCallerAsItIs) {
  struct Foreign {};
  struct Derived : Error {
    using Error::Error;
  };
  expect_to_pass_through(Foreign());
  expect_to_pass_through(Derived(ErrorKind::corrupt, "the camera is unplugged."));
}

TEST(LazyVolume, RefusesWhatCannotBeAnArray) {
  EXPECT_THROW(lazy_volume(numbered({8, 8})), Error);
  EXPECT_THROW(lazy_volume(numbered({8, 0, 8})), Error);
  EXPECT_THROW(lazy_volume({DType::uint8, {4, 4}}), Error);
  EXPECT_THROW(lazy_volume({DType::uint8, {-4, 4}, numbered({}).read}), Error);
}

}  // namespace
}  // namespace voxmill::test
