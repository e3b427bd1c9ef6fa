#include "ops/astype/checked_cast.h"

#include "base/error.h"
#include "device/accelerator.h"
#include "ops/astype/cast.h"

namespace voxmill {
namespace {

/// A range of values. A long double holds every 64-bit integer.
struct ValueSpan {
  long double least = 0;
  long double greatest = 0;

  bool holds(const ValueSpan& other) const {
    return least <= other.least && other.greatest <= greatest;
  }
};

/// The values that stay finite in a type, or that it need not saturate.
ValueSpan finite_span(DType dtype) {
  return visit_real(dtype, []<class T>(T) -> ValueSpan {
    if constexpr (std::is_same_v<T, Half>) {
      const long double most = std::nextafter(65520.0, 0.0);  // it rounds down to 65504
      return {-most, most};
    } else if constexpr (std::is_same_v<T, Bool>) {
      return {0, 1};
    } else {
      return {static_cast<long double>(std::numeric_limits<T>::lowest()),
              static_cast<long double>(std::numeric_limits<T>::max())};
    }
  });
}

/// The whole numbers that a type keeps apart.
ValueSpan whole_span(DType dtype) {
  if (dtype_kind(dtype) != 'f') return finite_span(dtype);
  const long double most = dtype == DType::float16   ? 0x1p11L
                           : dtype == DType::float32 ? 0x1p24L
                                                     : 0x1p53L;
  return {-most, most};
}

class CheckedCast final : public Step {
 public:
  CheckedCast(StepPtr cast, DType from, bool labels, std::string name)
      : Step(cast->info()),
        cast_(std::move(cast)),
        from_(from),
        labels_(labels),
        name_(std::move(name)) {
    const DType to = info().dtype;
    // A cast to bool asks for a mask, and other casts to integers are meant to saturate.
    if (to == DType::boolean || (!labels && is_integer(to))) return;
    const ValueSpan span = labels ? whole_span(to) : finite_span(to);
    if (!span.holds(finite_span(from))) allowed_ = span;
  }

  StepPtr for_label_voxels() const {
    return std::make_shared<CheckedCast>(cast_, from_, true, name_);
  }

  StepPtr instead_for_labels(const Info& /*labels*/) const override { return nullptr; }

  Index scratch_bytes(const Shape& output) const override { return cast_->scratch_bytes(output); }

  bool has_gpu_kernel() const override { return true; }

  void apply(const View& in, const View& out, const Device& device,
             Scratch& scratch) const override {
    if (allowed_) naming(name_, [&, &allowed = *allowed_] { check(in, allowed); });
    cast_->apply(in, out, device, scratch);
  }

 private:
  void check(const View& in, const ValueSpan& allowed) const {
    const Extremes extremes = device_of(in).extremes(in);
    if (extremes.empty()) return;
    for (const std::uint64_t key : {extremes.greatest, extremes.least}) {
      visit_real(from_, [&]<class T>(T) {
        const auto value = number(from_key<T>(static_cast<SortKey<T>>(key)));
        const auto exact = static_cast<long double>(value);
        const long double kept = labels_ ? std::nearbyint(exact) : exact;
        if (!allowed.holds({kept, kept})) refuse(fmt::to_string(value));
      });
    }
  }

  [[noreturn]] void refuse(const std::string& value) const {
    const std::string_view type = dtype_name(info().dtype);
    if (labels_) {
      fail(ErrorKind::mismatch,
           "labels such as {} do not fit {}, and would merge with others. Choose a wider type.",
           value, type);
    }
    fail(ErrorKind::mismatch,
         "values such as {} overflow {}, and would become infinite. Choose a wider type, or "
         "normalise them first.",
         value, type);
  }

  StepPtr cast_;
  DType from_;
  bool labels_;
  std::string name_;
  std::optional<ValueSpan> allowed_;  ///< It is unset if every value is allowed.
};

}  // namespace

StepPtr make_checked_cast(const Info& input, DType dtype, std::string name) {
  return std::make_shared<CheckedCast>(make_cast(input, dtype), input.dtype, input.label,
                                       std::move(name));
}

bool is_checked_cast(const Step& step) {
  return dynamic_cast<const CheckedCast*>(&step) != nullptr;
}

StepPtr checking_labels(const StepPtr& step) {
  const auto* const cast = dynamic_cast<const CheckedCast*>(step.get());
  return cast != nullptr ? cast->for_label_voxels() : step;
}

}  // namespace voxmill
