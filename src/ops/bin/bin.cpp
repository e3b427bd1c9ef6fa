#include "ops/bin/bin.h"
#include "base/error.h"

namespace voxmill {
namespace {

class Bin final : public Step {
 public:
  Bin(const Info& input, const Shape& factors, BlockMethod method)
      : Step(reduced(input, factors, method == BlockMethod::stride)),
        input_(input.shape),
        factors_(factors),
        method_(method) {}

  StepPtr for_labels(const Info& /*input*/, const Info& labels) const override {
    return make_bin(labels, factors_, method_ == BlockMethod::stride ? method_ : BlockMethod::mode);
  }

  StepPtr instead_for_labels(const Info& labels) const override {
    return method_ == BlockMethod::mean ? for_labels(labels, labels) : nullptr;
  }

  Range input_range(int axis, Range output) const override {
    return {output.begin * factors_[axis], std::min(output.end * factors_[axis], input_[axis])};
  }

  Index input_extent(int axis, Index output) const override {
    return output >= info().shape[axis] ? input_[axis] : output * factors_[axis];
  }

  Index scratch_bytes(const Shape& output) const override {
    Shape input{};
    for (int axis = 0; axis < rank; ++axis) input[axis] = input_extent(axis, output[axis]);
    return reduce_scratch_bytes(input, factors_);
  }

  bool has_gpu_kernel() const override { return true; }

  void apply(const View& in, const View& out, const Device& device,
             Scratch& scratch) const override {
    device.reduce(in, out, factors_, method_, scratch);
  }

 private:
  Shape input_;
  Shape factors_;
  BlockMethod method_;
};

}  // namespace

BlockMethod choose_method(const Info& info, std::string_view name, BlockMethod usual) {
  if (info.label && usual == BlockMethod::mean) usual = BlockMethod::mode;
  const BlockMethod method = name.empty() ? usual : parse_method(name);
  if (info.label && method == BlockMethod::mean) {
    fail(ErrorKind::mismatch, "the mean of labels is a label that nobody drew. Use `method=mode`.");
  }
  if (method != BlockMethod::mean && method != BlockMethod::stride) require_real(info.dtype);
  return method;
}

StepPtr make_bin(const Info& input, const Shape& factors, BlockMethod method) {
  return std::make_shared<Bin>(input, factors, method);
}

}  // namespace voxmill
