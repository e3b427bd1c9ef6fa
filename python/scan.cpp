#include <nanobind/stl/tuple.h>

#include "bindings.h"
#include "tasks/tomography/reconstruction/parameters.h"
#include "tasks/tomography/stripes/request.h"
#include "tasks/tomography/write_corrected.h"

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
  bind_table<FlatFieldOptions>(module, "FlatFieldOptions");
  bind_table<ScanRequest>(module, "ScanRequest");
  bind_table<ReconstructOptions>(module, "ReconstructOptions");
  nb::class_<FlatField>(module, "FlatField").def("correct", &FlatField::operator(), WithoutGil());
  nb::class_<Scan>(module, "Scan")
      .def("angles", &Scan::angles)
      .def("find_centre", &Scan::find_centre, WithoutGil())
      .def("outline", &Scan::outline)
      .def("reconstruct", &Scan::reconstruct, WithoutGil())
      .def("corrected", &Scan::corrected, WithoutGil());
  module.def("count_bad_pixels", [](const Report& report) {
    const auto note = tomography::count_bad_pixels(report);
    return remarks_of(note ? std::vector{*note} : std::vector<Remark>());
  });
  module.def("remove_stripes", &tomography::remove_stripes_from, nb::arg(), nb::arg(),
             nb::arg().none(), nb::arg(), WithoutGil());
  module.def("flat_field", &make_flat_field, WithoutGil());
  module.def(
      "open_scan",
      [](const std::filesystem::path& path, const ScanRequest& request) {
        return open_scan(path, request.scan, request.correction);
      },
      WithoutGil());
}

}  // namespace voxmill::python
