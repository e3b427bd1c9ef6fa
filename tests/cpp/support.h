#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <random>

#include "device/cpu/targets.h"
#include "volume/chain.h"

namespace voxmill::test {

inline constexpr std::array real_dtypes{
    DType::boolean, DType::uint8,  DType::int8,  DType::uint16,  DType::int16,   DType::uint32,
    DType::int32,   DType::uint64, DType::int64, DType::float16, DType::float32, DType::float64};

/// A dense array that owns its memory.
class Voxels {
 public:
  Voxels(DType dtype, const Shape& shape)
      : bytes_(product(shape) * item_size(dtype) + 1), dtype_(dtype), shape_(shape) {}

  /// Any bits at all, so floats have NaNs, infinities and subnormals among them.
  static Voxels noise(DType dtype, const Shape& shape, unsigned seed) {
    Voxels voxels(dtype, shape);
    std::mt19937 random(seed);
    const unsigned mask = dtype == DType::boolean ? 1U : 255U;
    for (std::byte& byte : voxels.view().bytes()) byte = static_cast<std::byte>(random() & mask);
    return voxels;
  }

  View view() { return View::dense(bytes_.data(), dtype_, Box::of(shape_)); }

  template <class T>
  T& at(const Shape& position) {
    return *reinterpret_cast<T*>(view().at(position));
  }

  bool operator==(const Voxels&) const = default;

 private:
  std::vector<std::byte> bytes_;
  DType dtype_;
  Shape shape_;
};

/// Equal numbers, or both NaN.
template <class T>
bool same(T a, T b) {
  return number(a) == number(b) ||
         (std::isnan(static_cast<double>(number(a))) && std::isnan(static_cast<double>(number(b))));
}

/// Calls `check` once for each instruction set that this machine has.
template <class Check>
void on_every_target(const Check& check) {
  for (const std::string& target : cpu::simd_targets()) {
    SCOPED_TRACE(target);
    cpu::force_simd_target(target);
    check();
  }
  cpu::force_simd_target("");
}

/// Memory that poses as chunked storage. It counts its decodes itself, and checks that each is of
/// one grain.
class CountingSource final : public Source {
 public:
  CountingSource(const View& voxels, const Shape& grain, bool raw)
      : Source({.shape = voxels.box.shape(), .dtype = voxels.dtype, .grain = grain, .raw = raw}),
        voxels_(voxels) {}

  std::unique_ptr<Reader> open_reader() const override { return std::make_unique<Copier>(*this); }
  Index decodes() const { return decodes_; }

 private:
  class Copier final : public Reader {
   public:
    explicit Copier(const CountingSource& source) : source_(source) {}

    void read(const View& out, Worker& /*worker*/) override {
      EXPECT_EQ(intersect(out.box, source_.voxels_.box), out.box);
      if (!source_.layout().raw) {
        EXPECT_EQ(Grid{source_.layout().grain}.cells(out.box).size(), 1);
        ++source_.decodes_;
      }
      copy(source_.voxels_.sub(out.box), out);
    }

   private:
    const CountingSource& source_;
  };

  View voxels_;
  mutable std::atomic<Index> decodes_ = 0;
};

inline Info info_of(const View& voxels) {
  Info info{.shape = voxels.box.shape(), .dtype = voxels.dtype};
  for (Axis& axis : info.axes) axis.present = true;
  return info;
}

}  // namespace voxmill::test
