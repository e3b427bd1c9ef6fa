#pragma once

#include "tasks/match/template/particle.h"
#include "voxmill/match.h"

namespace voxmill::matching {

/// The defaults for settings of the microscope that neither the user nor a file gives.
inline constexpr double usual_voltage = 300;
inline constexpr double usual_aberration = 2.7;
inline constexpr double usual_amplitude_contrast = 0.07;

/// A user's filters, checked, and with the values of the files in them.
struct Filters {
  FilterOptions settings;  ///< Its lists are replaced by those below.
  std::vector<double> tilts;
  std::vector<double> dose;
  /// The defocus and the phase shift have a value for each tilt, or just one without tilts.
  std::vector<double> defocus;
  std::vector<double> phase_shift;
  /// For each tilt, the turn that levels the sample before it, about the axis across the tilt axis
  /// and the beam, in degrees. The list is empty if all are 0.
  std::vector<double> x_tilts;

  /// Reads the files, and notes what it has understood.
  static Filters resolve(const FilterOptions& options, const VolumeReader& tomogram,
                         const Context& context);
  Json to_json() const;
  static Filters from_json(const Json& json);

  bool convolves_tomogram() const {
    return settings.lowpass || settings.highpass || settings.whiten;
  }
  bool filters_template() const {
    return convolves_tomogram() || settings.tilt_range || !tilts.empty() || !defocus.empty();
  }
  /// Whether some filter depends on the size of a voxel.
  bool needs_lengths() const {
    return settings.lowpass || settings.highpass || !dose.empty() || !defocus.empty();
  }
  /// Lists the filters in words. The text is empty if there are none.
  std::string describe() const;
};

/// The gain at `frequency` of a Gaussian whose gain is a half at `resolution`.
inline double gaussian_pass(double frequency, double resolution) {
  return std::exp2(-frequency * resolution * frequency * resolution);
}

/// The gain of the band-pass at a frequency in cycles per unit of length.
double band_pass(const FilterOptions& settings, double frequency);

/// The response of the wedge, the dose and the CTF together, for voxels of this size.
Response microscope_response(const Filters& filters, double voxel_size);

}  // namespace voxmill::matching
