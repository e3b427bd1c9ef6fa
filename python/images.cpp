#include "bindings.h"
#include "ops/table.h"
#include "output/convert.h"
#include "tasks/preview/parameters.h"
#include "tasks/validate/parameters.h"

namespace voxmill::python {
namespace {

/// The input is a path, or the volume of an array.
template <class Input>
Report convert_with_keywords(const Input& input, const std::filesystem::path& output,
                             const OpenOptions& opening, const nb::dict& step_keywords,
                             const WriteOptions& layout, bool into, const RunOptions& run) {
  StepFlags flags;
  for (const auto& [key, value] : step_keywords) {
    const Parameter& parameter = parameter_named(flags.parameters(), nb::cast<std::string>(key));
    if (!flags.take(parameter.name, keyword_value(parameter, value)))
      refuse_keyword(parameter, value);
  }
  const GilReleased released;
  if constexpr (std::is_same_v<Input, Volume>) {
    return convert_volume(input, {{}, output, opening, flags.steps(), layout, into}, run);
  } else {
    return run_conversion({input, output, opening, flags.steps(), layout, into}, run);
  }
}

}  // namespace

void bind_images(nb::module_& module) {
  bind_table<PreviewOptions>(module, "PreviewOptions");
  using std::filesystem::path;
  module.def("preview",
             nb::overload_cast<const path&, const path&, const PreviewOptions&, const RunOptions&>(
                 &preview),
             WithoutGil());
  module.def(
      "preview_volume",
      nb::overload_cast<const Volume&, const path&, const PreviewOptions&, const RunOptions&>(
          &preview),
      WithoutGil());
  module.def("build_pyramid", &build_pyramid, WithoutGil());
  module.def("list_images", &list_images, WithoutGil());
  module.def(
      "create_pyramid",
      [](const std::filesystem::path& path, const std::vector<std::int64_t>& shape,
         std::string_view dtype, const ArrayOptions& geometry, const WriteOptions& options) {
        create_pyramid(path, shape, parse_dtype(dtype), geometry, options);
      },
      WithoutGil());
  module.def("describe", [](const std::filesystem::path& path, const OpenOptions& options) {
    const Description found = [&] {
      const nb::gil_scoped_release released;
      return describe(path, options);
    }();
    return nb::make_tuple(found.json, remarks_of(found.notes));
  });
  module.def("convert", &convert_with_keywords<std::filesystem::path>);
  module.def("convert", &convert_with_keywords<Volume>);
  bind_table<ValidateOptions>(module, "ValidateOptions");
  module.def(
      "validate",
      [](const std::filesystem::path& path, const ValidateOptions& options, const RunOptions& run) {
        return validate(path, options, run).json();
      },
      WithoutGil());
}

}  // namespace voxmill::python
