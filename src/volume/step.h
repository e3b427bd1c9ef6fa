#pragma once

#include <map>
#include <memory>

#include "device/device.h"
#include "volume/info.h"
#include "ops/resample/taps.h"
#include "voxmill/options.h"

namespace voxmill {

/// Memory that a step keeps for its parameters.
struct Held {
  Index bytes = 0;
  bool resident = true;  ///< False in a dry run, which leaves them unread.
};

/// One operation on voxels. It is immutable, has no I/O and no threads, and works in global
/// coordinates: a box of its output is the same however the rest is cut.
class Step {
 public:
  explicit Step(Info info) : info_(std::move(info)) {}
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  virtual ~Step() = default;

  /// Of the output.
  const Info& info() const { return info_; }
  /// Its name under "step", and its parameters.
  virtual Json describe() const = 0;

  /// The input that a non-empty range of output needs. Neither end falls as the output's rises.
  virtual Range input_range(int /*axis*/, Range output) const { return output; }
  /// No less than the size of input_range for any output range of this size.
  virtual Index input_extent(int /*axis*/, Index output) const { return output; }
  /// Set if output position p simply is input position p + offset, so that nothing need be done.
  virtual std::optional<Shape> offset() const { return std::nullopt; }
  virtual Index scratch_bytes(const Shape& /*output*/) const { return 0; }

  /// `in` holds exactly the input that `out` needs.
  virtual void apply(const View& in, const View& out, const Device& device,
                     Scratch& scratch) const = 0;

  /// The step that moves the `labels` of an image as this one moves the image, whose Info before it
  /// is `input`. They may have another grid. Null if this one changes only values.
  virtual std::shared_ptr<const Step> for_labels(const Info& /*input*/,
                                                 const Info& /*labels*/) const {
    return nullptr;
  }

  /// Whether all planes along z read the same parameters, which a deep box then fetches once.
  virtual bool reuses_planes() const { return false; }
  virtual Held held() const { return {}; }
  /// Whether `apply_counting` has something to tell. Its `in` may hold more than is needed.
  virtual bool counts() const { return false; }
  virtual Findings apply_counting(const View& in, const View& out, const Device& device,
                                  Scratch& scratch) const {
    apply(in, out, device, scratch);
    return {};
  }

 private:
  Info info_;
};

using StepPtr = std::shared_ptr<const Step>;

/// Every `steps`th voxel of `box`, which lies within the input.
StepPtr make_slice(const Info& input, const Box& box, const Shape& steps = ones);
/// The box and the steps that a user's ranges stand for. Throws if one is empty.
std::pair<Box, Shape> resolve_ranges(const Info& info, const std::map<char, Slice>& ranges);
StepPtr make_cast(const Info& input, DType dtype);
StepPtr make_bin(const Info& input, const Shape& factors, BlockMethod method);
StepPtr make_resample(const Info& input, const Shape& shape, Interpolation method, bool antialias);
/// Resamples for a pyramid: the kernel is not widened, and the arithmetic is float64.
StepPtr make_zoom(const Info& input, const Shape& shape, Interpolation method);
StepPtr make_normalize(const Info& input, const Normalization& normalization);
/// Throws what make_normalize would for these numbers.
void check_normalization(const Normalization& n);

/// The method that a user names, or `usual`. Throws if it does not suit the voxels.
BlockMethod choose_method(const Info& info, std::string_view name, BlockMethod usual);

}  // namespace voxmill
