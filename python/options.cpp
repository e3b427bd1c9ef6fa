#include <chrono>

#include "bindings.h"

namespace voxmill::python {
namespace {

std::function<void(const std::string&)> taking_text(nb::object function) {
  return [callback = share(std::move(function))](const std::string& text) {
    with_gil([&] { (*callback)(decode(text)); });
  };
}

RunOptions make_run_options(const nb::dict& keywords, nb::object progress, nb::object note,
                            nb::object profile) {
  using Clock = std::chrono::steady_clock;
  RunOptions options;
  if (!keywords.empty()) set_keywords(parameters_of(options), keywords);
  // Taking the GIL from a busy thread costs 5 ms, so a short call does not look for Ctrl-C.
  const auto quiet_until = Clock::now() + std::chrono::milliseconds(progress.is_none() ? 50 : 0);
  options.progress = [quiet_until, callback = share(std::move(progress))](const Progress& now) {
    if (Clock::now() < quiet_until) return;
    with_gil([&] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!callback->is_none()) (*callback)(now.done, now.total);
    });
  };
  options.note = [callback = share(std::move(note))](const Remark& remark) {
    with_gil([&] { (*callback)(remarks_of({remark})[0]); });
  };
  if (!profile.is_none()) options.profile = taking_text(std::move(profile));
  return options;
}

}  // namespace

void bind_options(nb::module_& module) {
  nb::class_<RunOptions>(module, "RunOptions")
      .def("set_part",
           [](RunOptions& run, int index, int count) { run.part = Part{index, count}; });
  module.def(
      "count_parts",
      [](const std::filesystem::path& output) {
        return find_parts(output).value_or(Part{0, 0}).count;
      },
      WithoutGil());
  module.def("run_options", &make_run_options, nb::arg("keywords"), nb::arg("progress").none(),
             nb::arg("note"), nb::arg("profile").none());
  bind_table<OpenOptions>(module, "OpenOptions");
  bind_table<ArrayOptions>(module, "ArrayOptions");
  bind_table<WriteOptions>(module, "WriteOptions");
  bind_table<PyramidOptions>(module, "PyramidOptions");
  nb::class_<Report>(module, "Report").def_prop_ro("plan", [](const Report& report) {
    return decode(report.plan);
  });
}

}  // namespace voxmill::python
