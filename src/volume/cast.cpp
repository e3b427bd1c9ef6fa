#include "volume/step.h"

namespace voxmill {
namespace {

Info cast_info(Info info, DType dtype) {
  require_real(info.dtype);
  require_real(dtype);
  info.dtype = dtype;
  info.label = info.label && is_integer(dtype);
  return info;
}

class Cast final : public Step {
 public:
  Cast(const Info& input, DType dtype) : Step(cast_info(input, dtype)) {}

  Json describe() const override {
    return Json::Object{{"step", "astype"}, {"dtype", dtype_name(info().dtype)}};
  }

  void apply(const View& in, const View& out, const Device& device,
             Scratch& /*scratch*/) const override {
    device.convert(in, out);
  }
};

}  // namespace

StepPtr make_cast(const Info& input, DType dtype) {
  return std::make_shared<Cast>(input, dtype);
}

}  // namespace voxmill
