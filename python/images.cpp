#include "bindings.h"

namespace voxmill::python {

void bind_images(nb::module_& module) {
  nb::class_<PreviewOptions>(module, "PreviewOptions")
      .def(nb::init<>())
      .def_rw("input", &PreviewOptions::input)
      .def_rw("projection", &PreviewOptions::projection)
      .def_rw("at", &PreviewOptions::at)
      .def_rw("time", &PreviewOptions::time)
      .def_rw("size", &PreviewOptions::size)
      .def_rw("labels", &PreviewOptions::labels)
      .def_rw("tracks", &PreviewOptions::tracks)
      .def_rw("picks", &PreviewOptions::picks)
      .def_rw("name", &PreviewOptions::name)
      .def_rw("overwrite", &PreviewOptions::overwrite);
  module.def("preview", &preview, WithoutGil());
  module.def("build_pyramid", &build_pyramid, WithoutGil());
  module.def("list_images", &list_images, WithoutGil());
  module.def(
      "create_pyramid",
      [](const std::filesystem::path& path, const std::vector<std::int64_t>& shape,
         std::string_view dtype, const ArrayOptions& geometry, const WriteOptions& options) {
        create_pyramid(path, shape, parse_dtype(dtype), geometry, options);
      },
      WithoutGil());
  module.def(
      "convert",
      [](const std::filesystem::path& input, const std::filesystem::path& output,
         const WriteOptions& layout,
         const RunOptions& run) { return convert(input, output, layout, {}, run); },
      WithoutGil());
  module.def(
      "validate",
      [](const std::filesystem::path& path, bool deep, const RunOptions& run) {
        return validate(path, {deep}, run).json();
      },
      WithoutGil());
}

}  // namespace voxmill::python
