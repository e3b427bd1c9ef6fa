// This computes how much of each frequency the tilting, the radiation damage and the lenses leave.

#include "tasks/match/filters/filters.h"
#include "tasks/match/rotations/quaternion.h"

namespace voxmill::matching {
namespace {

class Microscope {
 public:
  Microscope(const Filters& filters, double voxel_size)
      : filters_(filters),
        voxel_size_(voxel_size),
        beam_('z' - filters.settings.beam_axis.back()),
        // The places of z, y and x add up to 3.
        across_(3 - beam_ - ('z' - filters.settings.tilt_axis.back())),
        // Across is the tilt axis crossed with the beam.
        sign_(((across_ + 1) % 3 == beam_) != filters.settings.tilt_axis.starts_with('-') ? 1
                                                                                          : -1) {
    const double volts = 1e3 * filters.settings.voltage.value_or(usual_voltage);
    wavelength_ = 12.2643 / std::sqrt(volts * (1 + 0.978466e-6 * volts));
    for (const double tilt : filters.tilts) directions_.push_back(std::polar(1.0, tilt * degree));
    for (const double turn : filters.x_tilts) levels_.push_back(std::polar(1.0, turn * degree));
    levels_.resize(directions_.size(), 1);
  }

  double operator()(const Frequency& cycles, const Shape& box) const {
    const double k = std::hypot(cycles[0], cycles[1], cycles[2]) / voxel_size_;
    const double across = sign_ * cycles.at(across_);
    const double along = cycles.at(beam_);
    if (filters_.tilts.empty()) return is_measured(across, along) ? transfer(k, 0) : 0;
    // A slice is one frequency step thick. Where slices overlap, back-projection has weighted them.
    const auto steps = static_cast<double>(std::ranges::max(box));
    const double axial =
        (filters_.settings.tilt_axis.starts_with('-') ? -1 : 1) * cycles.at(3 - beam_ - across_);
    double sum = 0;
    double slices = 0;
    for (std::size_t i = 0; i < directions_.size(); ++i) {
      const double cosine = directions_[i].real();
      const double levelled = along * levels_[i].real() + axial * levels_[i].imag();
      const double share = 1 - steps * std::abs(levelled * cosine - across * directions_[i].imag());
      if (share <= 0) continue;
      slices += share;
      sum += share * cosine * survival(k, i) * transfer(k, i);
    }
    return sum / std::max(slices, 1.0);
  }

 private:
  bool is_measured(double across, double along) const {
    const auto& range = filters_.settings.tilt_range;
    if (!range || (across == 0 && along == 0)) return true;
    const double angle = std::atan(along / across) / degree;
    const auto is_within = [&](double tilt) {
      return tilt >= range->first - 1e-9 && tilt <= range->second + 1e-9;
    };
    return is_within(angle) || (across == 0 && is_within(-angle));
  }

  double survival(double k, std::size_t tilt) const {
    if (filters_.dose.empty() || k == 0) return 1;
    const double dose = filters_.dose[tilt];
    if (filters_.settings.dose_weighting == "b-factor") return std::exp(-dose * k * k);
    return std::exp(-dose / (2 * (0.245 * std::pow(k, -1.665) + 2.81)));
  }

  /// The CTF. It is positive at low frequencies, as the template has the tomogram's contrast
  /// already.
  double transfer(double k, std::size_t tilt) const {
    if (filters_.defocus.empty()) return 1;
    const FilterOptions& lens = filters_.settings;
    const double spread = std::numbers::pi * wavelength_ * k * k;
    const double aberration = 1e7 * lens.spherical_aberration.value_or(usual_aberration) *
                              wavelength_ * wavelength_ * k * k / 2;
    const double value =
        std::sin(spread * (1e4 * filters_.defocus[tilt] - aberration) +
                 std::asin(lens.amplitude_contrast.value_or(usual_amplitude_contrast)) +
                 filters_.phase_shift[tilt] * degree);
    return lens.phase_flipped ? std::abs(value) : value;
  }

  Filters filters_;
  double voxel_size_;
  int beam_;  ///< This and `across_` are indices into a Frequency.
  int across_;
  double sign_;
  double wavelength_ = 0;  ///< In angstroms.
  std::vector<std::complex<double>> directions_;
  std::vector<std::complex<double>> levels_;
};

}  // namespace

double band_pass(const FilterOptions& settings, double frequency) {
  return (settings.lowpass ? gaussian_pass(frequency, *settings.lowpass) : 1) *
         (settings.highpass ? 1 - gaussian_pass(frequency, *settings.highpass) : 1);
}

Response microscope_response(const Filters& filters, double voxel_size) {
  return Microscope(filters, voxel_size);
}

}  // namespace voxmill::matching
