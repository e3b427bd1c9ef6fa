// Turns transmission into absorption, as -ln(clip(x, 1e-6, 10)) in float32. NaN stays NaN.

#include "ops/operation.h"

#include "device/gpu/gpu.h"
#include "ops/astype/cast.h"

namespace voxmill {

void minus_log_on_cpu(const View& from, const View& to);

namespace {

Info absorption_info(Info info) {
  info.forget_windows();
  info.label = info.is_fraction = false;
  return info;
}

class MinusLog final : public Step {
 public:
  explicit MinusLog(const Info& input) : Step(absorption_info(input)) {}

  bool has_gpu_kernel() const override { return true; }

  void apply(const View& in, const View& out, const Device& device,
             Scratch& /*scratch*/) const override {
    if (device.accelerator() == nullptr) {
      minus_log_on_cpu(in, out);
    } else {
      gpu::map_voxels(gpu::lane_of(device), {{"minus_log"}, "minus_log"}, in, out);
    }
  }
};

class MinusLogOperation final : public Operation {
 public:
  Parameters parameters() override { return {}; }

  Chain apply(const OperationInput& input) override {
    const Info& info = input.info();
    const Chain floats =
        input.then(info.dtype == DType::float32 ? nullptr : make_cast(info, DType::float32));
    return floats.then(std::make_shared<MinusLog>(floats.info()));
  }
};

}  // namespace

OperationKind minus_log_operation() {
  return {make_operation<MinusLogOperation>, 25, {R"({})"}};
}

}  // namespace voxmill
