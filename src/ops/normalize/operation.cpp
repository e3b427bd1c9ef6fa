#include "ops/operation.h"
#include "base/error.h"
#include "ops/normalize/normalize.h"

namespace voxmill {
namespace {

class NormalizeOperation final : public Operation {
 public:
  Parameters parameters() override { return parameters_of(options_); }

  Chain apply(const OperationInput& input) override {
    if (options_.limits && options_.quantiles)
      fail(ErrorKind::invalid_argument, "normalise between limits or between quantiles, not both.");
    Normalization n{.gamma = options_.gamma,
                    .ceiling = options_.ceiling.value_or(std::numeric_limits<double>::infinity()),
                    .first = options_.to.first,
                    .last = options_.to.second};
    make_normalize(input.info(), n);  // It refuses bad arguments before a pass that may take long.
    std::tie(n.low, n.high) = options_.limits
                                  ? *options_.limits
                                  : input.limits(options_.quantiles.value_or(NumberPair(0, 1)));
    options_.limits = {n.low, n.high};
    options_.quantiles.reset();
    return input.then(make_normalize(input.info(), n));
  }

 private:
  NormalizeOptions options_;
};

}  // namespace

Parameters parameters_of(NormalizeOptions& options) {
  return {
      {"quantiles",
       &options.quantiles,
       "QLO,QHI",
       "Map these quantiles, such as 0.001,0.999, to 0 and 1. Channels are pooled",
       {.flag = "normalize"}},
      {"limits", &options.limits, "LO,HI", "Map these values to 0 and 1, in place of quantiles"},
      {"gamma", &options.gamma, "G", "Raise the normalised values to this power"},
      {"ceiling", &options.ceiling},
      {"to", &options.to}};
}

OperationKind normalize_operation() {
  return {make_operation<NormalizeOperation>,
          20,
          {R"({"limits": [10, 200]})", R"({"quantiles": [0.1, 0.9], "gamma": 0.7})"}};
}

}  // namespace voxmill
