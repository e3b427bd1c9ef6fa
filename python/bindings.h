#pragma once

// The private module voxmill._voxmill: the C++ API as it is. What is particular to Python, such as
// keywords, indexing and pickling, is in the package.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "gil.h"
#include "voxmill/voxmill.h"

namespace voxmill::python {

namespace nb = nanobind;

/// For the functions that touch files or compute.
using WithoutGil = nb::call_guard<GilReleased>;

/// Text that may quote a file name, which need not be UTF-8.
nb::str decode(std::string_view text);

nb::list decode_all(const std::vector<std::string>& texts);

/// A Python object that the engine may copy and drop while it does not hold the GIL.
std::shared_ptr<nb::object> share(nb::object object);

/// As bytes, which NumPy takes without a Python number for each.
template <class T>
nb::bytes bytes_of(const std::vector<T>& values) {
  return nb::bytes(values.data(), values.size() * sizeof(T));
}

void bind_devices(nb::module_& module);
void bind_images(nb::module_& module);
void bind_match(nb::module_& module);
void bind_options(nb::module_& module);
void bind_scan(nb::module_& module);
void bind_statistics(nb::module_& module);
void bind_tracks(nb::module_& module);
void bind_volume(nb::module_& module);

}  // namespace voxmill::python
