#include "ops/operation.h"
#include "base/error.h"

namespace voxmill {
namespace {

class ReverseTimeOperation final : public Operation {
 public:
  Parameters parameters() override { return {}; }

  Chain apply(const OperationInput& input) override {
    const Chain& chain = input.chain;
    if (!chain.info().axes[axis_t].present ||
        chain.info().shape[axis_t] != chain.source_info().shape[axis_t])
      fail(ErrorKind::mismatch, "only a time axis that is whole can be reversed.");
    Chain reversed(reversed_in_time(chain.shared_source()), chain.source_info());
    for (const StepPtr& step : chain.steps()) reversed = reversed.then(step);
    return reversed;
  }
};

}  // namespace

OperationKind reverse_time_operation() {
  return {make_operation<ReverseTimeOperation>, 0, {R"({})"}};
}

}  // namespace voxmill
