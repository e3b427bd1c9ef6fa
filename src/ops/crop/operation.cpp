#include "ops/operation.h"

namespace voxmill {
namespace {

class CropOperation final : public Operation {
 public:
  Parameters parameters() override {
    return {{"ranges",
             &ranges_,
             "z=A:B,...",
             "Keep these ranges of voxels, from A up to but not including B",
             {.flag = "crop"}}};
  }

  Chain apply(const OperationInput& input) override {
    const auto [box, steps] = resolve_ranges(input.info(), ranges_);
    return input.then(slice_unless_whole(input.info(), box, steps));
  }

 private:
  std::map<char, Slice> ranges_;
};

}  // namespace

OperationKind crop_operation() {
  return {make_operation<CropOperation>,
          10,
          {R"({"ranges": {"x": [-5, null, 1]}})",
           R"({"ranges": {"t": [-1, null, 1], "z": [2, -1, 1], "y": [5, -4, 1], "x": [7, -6, 1]}})",
           R"({"ranges": {"z": [1, null, 2], "y": [null, null, 2]}})"}};
}

}  // namespace voxmill
