#include "ops/operation.h"
#include "base/error.h"
#include "ops/astype/checked_cast.h"

namespace voxmill {
namespace {

class AstypeOperation final : public Operation {
 public:
  Parameters parameters() override {
    return {{"dtype", &dtype_, "T",
             "Cast to this data type, rounding and saturating. Normalised values are scaled to "
             "fill an unsigned type"}};
  }

  Chain apply(const OperationInput& input) override {
    if (!dtype_) fail(ErrorKind::invalid_argument, "a cast needs a data type.");
    const Info& info = input.info();
    return input.then(dtype_ == info.dtype ? nullptr
                                           : make_checked_cast(info, *dtype_, input.file));
  }

 private:
  std::optional<DType> dtype_;
};

}  // namespace

OperationKind astype_operation() {
  return {make_operation<AstypeOperation>,
          90,
          {R"({"dtype": "uint8"})", R"({"dtype": "int16"})", R"({"dtype": "int32"})",
           R"({"dtype": "uint64"})", R"({"dtype": "float64"})"}};
}

}  // namespace voxmill
