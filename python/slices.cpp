#include "bindings.h"
#include "tasks/tomography/slices/request.h"

namespace voxmill::python {

void bind_slices(nb::module_& module) {
  using tomography::SliceRequest;
  nb::class_<SliceRequest>(module, "SliceRequest")
      .def(nb::init<>())
      .def_rw("angles", &SliceRequest::angles)
      .def_rw("centre", &SliceRequest::centre)
      .def_rw("filter", &SliceRequest::filter)
      .def_rw("half_acquisition", &SliceRequest::half_acquisition, nb::arg("value").none());
  module.def("check_sinograms", &tomography::check_sinograms);
  module.def("slice_size", &tomography::requested_slice_size);
  module.def("reconstruct_sinograms", &tomography::reconstruct_sinograms, WithoutGil());
}

}  // namespace voxmill::python
