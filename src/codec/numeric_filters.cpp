// The filters that compute with elements. NumPy defines them, so they round where it does: every
// operation is done in float64 and rounded to the type that NumPy would have used, which gives the
// same bits as working in that type.

#include "base/bytes.h"
#include "base/error.h"
#include "codec/filters.h"

namespace voxmill {
namespace {

/// Reads and writes elements of a type that is known only at run time.
struct Element {
  DType dtype;
  Index size;
  double (*get)(const std::byte*);
  void (*put)(std::byte*, double);              ///< Truncates towards zero for integers.
  std::uint64_t (*get_bits)(const std::byte*);  ///< Reads an integer, sign-extended.

  double rounded(double value) const {
    if (dtype == DType::float16) return to_float(to_half(value));
    return dtype == DType::float32 ? static_cast<float>(value) : value;
  }
};

Element element_of(DType dtype) {
  return visit_real(dtype, [dtype]<class T>(T) {
    return Element{dtype, sizeof(T),
                   [](const std::byte* at) { return static_cast<double>(number(load<T>(at))); },
                   [](std::byte* at, double value) {
                     store(at, cast_voxel<T>(std::is_integral_v<T> ? std::trunc(value) : value));
                   },
                   [](const std::byte* at) {
                     if constexpr (std::is_signed_v<T>) {
                       return static_cast<std::uint64_t>(cast_voxel<std::int64_t>(load<T>(at)));
                     } else {
                       return cast_voxel<std::uint64_t>(load<T>(at));
                     }
                   }};
  });
}

class NumericFilter : public Codec {
 public:
  NumericFilter(DType dtype, DType stored)
      : plain_(element_of(dtype)), coded_(element_of(stored)) {}

  Index encoded_bound(Index size) const final { return size / plain_.size * coded_.size; }
  bool lossy() const override { return true; }
  Index encode(ConstBytes in, Bytes out) const final { return run(plain_, coded_, in, out, true); }
  Index decode(ConstBytes in, Bytes out) const final { return run(coded_, plain_, in, out, false); }

 protected:
  struct Job {
    const Element& from;
    const Element& to;
    const std::byte* in;
    std::byte* out;
    Index count;
    bool encoding;

    template <class Function>
    void map(const Function& function) const {
      for (Index i = 0; i < count; ++i) {
        to.put(out + i * to.size, function(from.get(in + i * from.size)));
      }
    }

    /// This serves when both types are integers, whose arithmetic wraps round.
    template <class Function>
    void map_bits(const Function& function) const {
      for (Index i = 0; i < count; ++i) {
        const std::uint64_t bits = function(from.get_bits(in + i * from.size));
        std::memcpy(out + i * to.size, &bits, to.size);
      }
    }

    bool integers() const { return is_integer(from.dtype) && is_integer(to.dtype); }
  };

  virtual void apply(const Job& job) const = 0;
  bool keeps_integers() const { return is_integer(plain_.dtype) && plain_.dtype == coded_.dtype; }

 private:
  Index run(const Element& from, const Element& to, ConstBytes in, Bytes out, bool encoding) const {
    const Index count = std::ssize(in) / from.size;
    require_room("filtered", count * to.size, out);
    apply({from, to, in.data(), out.data(), count, encoding});
    return count * to.size;
  }

  Element plain_;
  Element coded_;
};

class Delta final : public NumericFilter {
 public:
  using NumericFilter::NumericFilter;
  bool lossy() const override { return !keeps_integers(); }

 protected:
  void apply(const Job& job) const override {
    if (job.integers()) {
      std::uint64_t last = 0;
      job.map_bits([&](std::uint64_t bits) {
        return job.encoding ? bits - std::exchange(last, bits) : last += bits;
      });
      return;
    }
    const Element& wider = job.from.size > job.to.size ? job.from : job.to;
    double last = 0;
    job.map([&](double value) {
      return job.encoding ? job.from.rounded(value - std::exchange(last, value))
                          : last = wider.rounded(last + value);
    });
  }
};

class ScaleOffset final : public NumericFilter {
 public:
  ScaleOffset(DType dtype, DType stored, double scale, double offset)
      : NumericFilter(dtype, stored), scale_(scale), offset_(offset) {}

 protected:
  void apply(const Job& job) const override {
    const Element& type = job.from;
    const double scale = type.rounded(scale_);
    const double offset = type.rounded(offset_);
    job.map([&](double value) {
      return job.encoding ? std::nearbyint(type.rounded(type.rounded(value - offset) * scale))
                          : type.rounded(type.rounded(value / scale) + offset);
    });
  }

 private:
  double scale_;
  double offset_;
};

class Quantize final : public NumericFilter {
 public:
  Quantize(DType dtype, DType stored, double step) : NumericFilter(dtype, stored), step_(step) {}

 protected:
  void apply(const Job& job) const override {
    if (job.integers()) {
      job.map_bits([](std::uint64_t bits) { return bits; });
      return;
    }
    const bool rounds = job.encoding && step_ > 0;
    job.map([&](double value) { return rounds ? std::nearbyint(value / step_) * step_ : value; });
  }

 private:
  double step_;
};

}  // namespace

CodecPtr make_delta(DType dtype, DType stored) {
  return std::make_shared<Delta>(dtype, stored);
}

CodecPtr make_scale_offset(DType dtype, DType stored, double scale, double offset) {
  if (scale == 0) fail(ErrorKind::corrupt, "the fixedscaleoffset filter has a scale of 0.");
  return std::make_shared<ScaleOffset>(dtype, stored, scale, offset);
}

CodecPtr make_quantize(DType dtype, DType stored, double step) {
  return std::make_shared<Quantize>(dtype, stored, step);
}

}  // namespace voxmill
