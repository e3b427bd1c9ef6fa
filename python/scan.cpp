#include <nanobind/stl/tuple.h>

#include "bindings.h"

namespace voxmill::python {
namespace {

using Runs = std::vector<std::tuple<Volume, std::int64_t, std::optional<double>>>;

FlatField make_flat_field(const Runs& flats, const Runs& darks, const FlatFieldOptions& options,
                          const RunOptions& run) {
  const auto convert = [](const Runs& given) {
    std::vector<FrameRun> runs;
    for (const auto& [frames, position, current] : given)
      runs.push_back({frames, position, current});
    return runs;
  };
  return {convert(flats), convert(darks), options, run};
}

}  // namespace

void bind_scan(nb::module_& module) {
  nb::class_<Slice>(module, "Slice")
      .def(nb::init<std::optional<std::int64_t>, std::optional<std::int64_t>, std::int64_t>(),
           nb::arg("start").none(), nb::arg("stop").none(), nb::arg("step"));
  nb::class_<FlatFieldOptions>(module, "FlatFieldOptions")
      .def(nb::init<>())
      .def_rw("interpolation", &FlatFieldOptions::interpolation)
      .def_rw("current", &FlatFieldOptions::current)
      .def_rw("flat_method", &FlatFieldOptions::flat_method)
      .def_rw("dark_method", &FlatFieldOptions::dark_method)
      .def_rw("nan_value", &FlatFieldOptions::nan_value, nb::arg("value").none())
      .def_rw("distortion", &FlatFieldOptions::distortion)
      .def_rw("distortion_tile", &FlatFieldOptions::distortion_tile)
      .def_rw("hot_pixels", &FlatFieldOptions::hot_pixels)
      .def_rw("double_flat", &FlatFieldOptions::double_flat)
      .def_rw("minus_log", &FlatFieldOptions::minus_log)
      .def_rw("trust_scan", &FlatFieldOptions::trust_scan);
  nb::class_<ScanOptions>(module, "ScanOptions")
      .def(nb::init<>())
      .def_rw("input", &ScanOptions::input)
      .def_rw("flats", &ScanOptions::flats)
      .def_rw("darks", &ScanOptions::darks)
      .def_rw("skip_frames", &ScanOptions::skip_frames)
      .def_rw("angles", &ScanOptions::angles)
      .def_rw("angles_from", &ScanOptions::angles_from)
      .def_rw("currents", &ScanOptions::currents)
      .def_rw("currents_from", &ScanOptions::currents_from)
      .def_rw("exposure", &ScanOptions::exposure)
      .def_rw("crop", &ScanOptions::crop)
      .def_rw("bin", &ScanOptions::bin);
  nb::class_<FlatField>(module, "FlatField").def("correct", &FlatField::operator(), WithoutGil());
  nb::class_<Scan>(module, "Scan")
      .def("angles", &Scan::angles)
      .def("outline", &Scan::outline)
      .def("corrected", &Scan::corrected, WithoutGil());
  module.def("flat_field", &make_flat_field, WithoutGil());
  module.def("open_scan", &open_scan, WithoutGil());
}

}  // namespace voxmill::python
