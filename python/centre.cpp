#include "bindings.h"
#include "tasks/tomography/centre/request.h"

namespace voxmill::python {

void bind_centre(nb::module_& module) {
  nb::class_<Centre>(module, "Centre")
      .def_ro("centre", &Centre::centre)
      .def_ro("confidence", &Centre::confidence)
      .def_ro("half_acquisition", &Centre::half_acquisition)
      .def_ro("doubt", &Centre::doubt);
  module.def("find_centre", &tomography::find_requested_centre, WithoutGil());
}

}  // namespace voxmill::python
