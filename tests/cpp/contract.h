#pragma once

// The suite Contract holds for every Device. VOXMILL_TEST_DEVICE names the one to test; the CPU by
// default. VOXMILL_TEST_BRIEF asks for fewer and smaller cases, for a simulator.

#include <deque>
#include <set>

#include "base/bytes.h"
#include "device/accelerator.h"
#include "device/devices.h"
#include "support.h"

namespace voxmill::test {

inline std::string device_name() {
  const char* const name = std::getenv("VOXMILL_TEST_DEVICE");
  return name != nullptr ? name : "cpu";
}

inline const Device& device() {
  return *find_devices(device_name())[0];
}

inline bool is_brief() {
  return std::getenv("VOXMILL_TEST_BRIEF") != nullptr;
}

inline std::vector<DType> tested_dtypes() {
  if (!is_brief()) return {real_dtypes.begin(), real_dtypes.end()};
  return {DType::uint8, DType::int16, DType::float32, DType::int64};
}

/// Its lengths are odd, and its rows are longer than a team takes at once.
inline Shape usual_shape() {
  return is_brief() ? Shape{1, 1, 3, 3, 41} : Shape{1, 2, 3, 5, 267};
}

/// The result is exact for every dtype.
inline long double value_at(const View& view, const Shape& position) {
  return visit_real(view.dtype, [&]<class T>(T) {
    return static_cast<long double>(number(load<T>(view.at(position))));
  });
}

/// Voxels whose values are `value(position)`, cast.
inline Voxels filled(DType dtype, const Shape& shape,
                     const std::function<double(const Shape&)>& value) {
  Voxels voxels(dtype, shape);
  visit_real(dtype, [&]<class T>(T) {
    for_each_position(Box::of(shape),
                      [&](const Shape& at) { voxels.at<T>(at) = cast_voxel<T>(value(at)); });
  });
  return voxels;
}

inline Voxels uniform(DType dtype, const Shape& shape, double low, double high, unsigned seed = 0) {
  std::mt19937 random(seed);
  return filled(dtype, shape, [&](const Shape& /*at*/) {
    return std::uniform_real_distribution(low, high)(random);
  });
}

/// Each voxel is within `tolerance` times the larger of 1 and what is expected; or both are NaN.
inline void expect_near(const View& found, const std::function<long double(const Shape&)>& expected,
                        double tolerance) {
  Index wrong = 0;
  for_each_position(found.box, [&](const Shape& at) {
    const long double a = value_at(found, at);
    const long double b = expected(at);
    if (a == b || (std::isnan(a) && std::isnan(b))) return;
    if (std::isfinite(b) && std::abs(a - b) <= tolerance * std::max(1.0L, std::abs(b))) return;
    if (wrong++ == 0) ADD_FAILURE() << a << " is not " << b << " at " << testing::PrintToString(at);
  });
  EXPECT_EQ(wrong, 0);
}

/// Gives the device its arrays: as they are; or inside larger ones in the device's own memory,
/// whose margins must stay as they were.
class Arrays {
 public:
  explicit Arrays(bool inside) : inside_(inside) {}

  /// Returns the view to give to the device. What it writes there comes back with `collect`.
  View place(const View& host) {
    if (!inside_) return host;
    Box wide = host.box;
    for (const int axis : {axis_y, axis_x})
      wide = wide.with(axis, {wide.begin[axis] - 1, wide.end[axis] + 2});
    Placed& placed = placed_.emplace_back(Placed{host, Voxels::noise(host.dtype, wide.shape(), 9)});
    const View whole = placed.before.view().moved_to(wide.begin);
    copy(host, whole.sub(host.box));
    if (const Accelerator* const accelerator = device().accelerator()) {
      placed.there = accelerator->allocate(host.dtype, wide);
    } else {
      placed.own.emplace(host.dtype, wide.shape());
      placed.there.view = placed.own->view().moved_to(wide.begin);
    }
    copy(whole, placed.there.view);
    return placed.there.view.sub(host.box);
  }

  /// Brings back all that was placed.
  void collect() {
    for (Placed& placed : std::exchange(placed_, {})) {
      const Box& wide = placed.there.view.box;
      Voxels after(placed.host.dtype, wide.shape());
      copy(placed.there.view, after.view());
      copy(after.view().moved_to(wide.begin).sub(placed.host.box), placed.host);
      copy(placed.host, placed.before.view().moved_to(wide.begin).sub(placed.host.box));
      EXPECT_TRUE(after == placed.before) << "a margin was written to";
    }
  }

 private:
  struct Placed {
    View host;
    Voxels before;
    std::optional<Voxels> own;
    Resident there;
  };

  bool inside_;
  std::deque<Placed> placed_;
};

/// Calls `check(arrays)` for both ways of placing; on the CPU, with each instruction set too.
inline void in_every_way(const std::function<void(Arrays&)>& check) {
  const auto in_both = [&] {
    for (const bool inside : {false, true}) {
      SCOPED_TRACE(inside ? "inside larger arrays" : "dense on the host");
      Arrays arrays(inside);
      check(arrays);
    }
  };
  device().accelerator() != nullptr ? in_both() : on_every_target(in_both);
}

using Mapping = std::function<void(const Device&, const View& from, const View& to)>;

/// `call` gives what is expected, and exactly the numbers that the CPU gives.
inline void expect_mapping(const View& from, DType dtype, const Box& box, const Mapping& call,
                           const std::function<long double(const Shape&)>& expected = {},
                           double tolerance = 0) {
  Voxels on_cpu(dtype, box.shape());
  const View exact = on_cpu.view().moved_to(box.begin);
  call(cpu_device(), from, exact);
  if (expected) expect_near(exact, expected, tolerance);
  in_every_way([&](Arrays& arrays) {
    Voxels out = Voxels::noise(dtype, box.shape(), 5);
    const View to = out.view().moved_to(box.begin);
    call(device(), arrays.place(from), arrays.place(to));
    arrays.collect();
    if (out == on_cpu) return;
    ASSERT_FALSE(is_complex(dtype));
    expect_near(to, [&](const Shape& at) { return value_at(exact, at); }, 0);
  });
}

}  // namespace voxmill::test
