#include "ops/operation.h"
#include "ops/bin/bin.h"

namespace voxmill {
namespace {

class BinOperation final : public Operation {
 public:
  Parameters parameters() override {
    return {{"factors", &factors_, "Z,Y,X", "Average blocks of this many voxels", {.flag = "bin"}},
            {"method", &method_}};
  }

  Chain apply(const OperationInput& input) override {
    const Info& info = input.info();
    const Shape factors = info.spread(factors_, "a factor to bin by", Index{1});
    const BlockMethod method = choose_method(info, method_, BlockMethod::mean);
    return input.then(factors == ones ? nullptr : make_bin(info, factors, method));
  }

 private:
  std::vector<Index> factors_;
  std::string method_;
};

}  // namespace

OperationKind bin_operation() {
  return {
      make_operation<BinOperation>,
      30,
      {R"({"factors": [2]})", R"({"factors": [1, 3, 2]})",
       R"({"factors": [2, 1, 2], "method": "max"})", R"({"factors": [2, 2, 1], "method": "mode"})",
       R"({"factors": [1, 2, 2], "method": "median"})"}};
}

}  // namespace voxmill
