#include <nanobind/stl/tuple.h>

#include "bindings.h"

namespace voxmill::python {
namespace {

using Integers = std::vector<std::int64_t>;
using Bound = std::optional<std::int64_t>;

/// The package takes these from an array, which it keeps alive.
ArrayView make_view(std::uintptr_t address, std::string_view dtype, Integers shape,
                    Integers strides, bool swapped, ArrayMemory memory, std::int64_t offset) {
  return {reinterpret_cast<void*>(address),  // NOLINT(performance-no-int-to-ptr)
          parse_dtype(dtype),
          std::move(shape),
          std::move(strides),
          swapped,
          memory,
          offset};
}

Volume crop(const Volume& volume,
            const std::map<char, std::tuple<Bound, Bound, std::int64_t>>& ranges) {
  std::map<char, Slice> slices;
  for (const auto& [letter, range] : ranges) {
    slices[letter] = {std::get<0>(range), std::get<1>(range), std::get<2>(range)};
  }
  return volume.crop(slices);
}

}  // namespace

void bind_volume(nb::module_& module) {
  const nb::class_<ArrayView> opaque(module, "ArrayView");
  module.def("array_view", &make_view);
  nb::class_<Volume>(module, "Volume")
      .def("shape", &Volume::shape)
      .def("dtype", [](const Volume& volume) { return dtype_name(volume.dtype()); })
      .def("axes", &Volume::axes)
      .def("scale", &Volume::scale)
      .def("translation", &Volume::translation)
      .def("units", [](const Volume& volume) { return decode_all(volume.units()); })
      .def("channel_names", [](const Volume& volume) { return decode_all(volume.channel_names()); })
      .def("notes", [](const Volume& volume) { return decode_all(volume.notes()); })
      .def("crop", &crop, nb::arg("ranges"))
      .def("stride", &Volume::stride, nb::arg("steps"))
      .def("bin", &Volume::bin, nb::arg("factors"), nb::arg("method"))
      .def("resample", &Volume::resample)
      .def("normalize", [](const Volume& volume,
                           const NormalizeOptions& options) { return volume.normalize(options); })
      .def("reverse_time", &Volume::reverse_time)
      .def("stored_quantiles", &Volume::stored_quantiles)
      .def("limits", &Volume::limits, WithoutGil())
      .def("statistics", &Volume::statistics, WithoutGil())
      .def("histogram", &Volume::histogram, WithoutGil())
      .def(
          "astype",
          [](const Volume& volume, std::string_view dtype) {
            return volume.astype(parse_dtype(dtype));
          },
          nb::arg("dtype"))
      .def("read", &Volume::read, WithoutGil())
      .def("write", &Volume::write, WithoutGil())
      .def(
          "write_into",
          [](const Volume& volume, const std::filesystem::path& path, std::string method,
             const RunOptions& run) { return volume.write_into(path, {std::move(method)}, run); },
          WithoutGil());
  module.def("asvolume", [](const ArrayView& array, const ArrayOptions& options) {
    return asvolume(array, options);
  });
  module.def("open", &voxmill::open, WithoutGil());
}

}  // namespace voxmill::python
