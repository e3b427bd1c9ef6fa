#include "ops/operation.h"

namespace voxmill {
namespace {

class StrideOperation final : public Operation {
 public:
  Parameters parameters() override { return {{"steps", &steps_}}; }

  Chain apply(const OperationInput& input) override {
    const Info& info = input.info();
    return input.then(
        slice_unless_whole(info, Box::of(info.shape), info.spread(steps_, "a stride", Index{1})));
  }

 private:
  std::vector<Index> steps_;
};

}  // namespace

OperationKind stride_operation() {
  return {make_operation<StrideOperation>, 15, {R"({"steps": [2]})", R"({"steps": [1, 3, 2]})"}};
}

}  // namespace voxmill
