#include <chrono>

#include "bindings.h"

namespace voxmill::python {
namespace {

std::function<void(const std::string&)> taking_text(nb::object function) {
  return [callback = share(std::move(function))](const std::string& text) {
    with_gil([&] { (*callback)(decode(text)); });
  };
}

RunOptions make_run_options(int threads, std::int64_t memory, std::string device,
                            nb::object progress, nb::object note, nb::object warning,
                            nb::object profile) {
  using Clock = std::chrono::steady_clock;
  RunOptions options{.threads = threads, .memory = memory, .device = std::move(device)};
  // Taking the GIL from a busy thread costs 5 ms, so a short call does not look for Ctrl-C.
  const auto quiet_until = Clock::now() + std::chrono::milliseconds(progress.is_none() ? 50 : 0);
  options.progress = [quiet_until, callback = share(std::move(progress))](const Progress& now) {
    if (Clock::now() < quiet_until) return;
    with_gil([&] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!callback->is_none()) (*callback)(now.done, now.total);
    });
  };
  options.note = taking_text(std::move(note));
  options.warning = taking_text(std::move(warning));
  if (!profile.is_none()) options.profile = taking_text(std::move(profile));
  return options;
}

}  // namespace

void bind_options(nb::module_& module) {
  nb::class_<RunOptions>(module, "RunOptions")
      .def_rw("job_bytes", &RunOptions::job_bytes)
      .def("set_part",
           [](RunOptions& run, int index, int count) { run.part = Part{index, count}; });
  module.def(
      "count_parts",
      [](const std::filesystem::path& output) {
        return find_parts(output).value_or(Part{0, 0}).count;
      },
      WithoutGil());
  module.def("run_options", &make_run_options, nb::arg("threads"), nb::arg("memory"),
             nb::arg("device"), nb::arg("progress").none(), nb::arg("note"), nb::arg("warning"),
             nb::arg("profile").none());
  nb::class_<OpenOptions>(module, "OpenOptions")
      .def(nb::init<>())
      .def_rw("level", &OpenOptions::level)
      .def_rw("axes", &OpenOptions::axes)
      .def_rw("voxel_size", &OpenOptions::voxel_size)
      .def_rw("unit", &OpenOptions::unit);
  nb::class_<ArrayOptions>(module, "ArrayOptions")
      .def(nb::init<>())
      .def_rw("axes", &ArrayOptions::axes)
      .def_rw("scale", &ArrayOptions::scale)
      .def_rw("translation", &ArrayOptions::translation)
      .def_rw("unit", &ArrayOptions::unit)
      .def_rw("label", &ArrayOptions::label);
  nb::class_<NormalizeOptions>(module, "NormalizeOptions")
      .def(nb::init<>())
      .def_rw("limits", &NormalizeOptions::limits)
      .def_rw("quantiles", &NormalizeOptions::quantiles)
      .def_rw("gamma", &NormalizeOptions::gamma)
      .def_rw("ceiling", &NormalizeOptions::ceiling, nb::arg("value").none())
      .def_rw("to", &NormalizeOptions::to);
  nb::class_<ResampleOptions>(module, "ResampleOptions")
      .def(nb::init<>())
      .def_rw("voxel_size", &ResampleOptions::voxel_size)
      .def_rw("shape", &ResampleOptions::shape)
      .def_rw("method", &ResampleOptions::method)
      .def_rw("antialias", &ResampleOptions::antialias);
  nb::class_<WriteOptions>(module, "WriteOptions")
      .def(nb::init<>())
      .def_rw("ome_version", &WriteOptions::ome_version)
      .def_rw("levels", &WriteOptions::levels)
      .def_rw("factors", &WriteOptions::factors)
      .def_rw("method", &WriteOptions::method)
      .def_rw("label", &WriteOptions::label)
      .def_rw("chunks", &WriteOptions::chunks)
      .def_rw("shards", &WriteOptions::shards)
      .def_rw("codec", &WriteOptions::codec)
      .def_rw("separator", &WriteOptions::separator)
      .def_rw("fractional_factors", &WriteOptions::fractional_factors)
      .def_rw("shapes", &WriteOptions::shapes)
      .def_rw("paths", &WriteOptions::paths)
      .def_rw("fill_value", &WriteOptions::fill_value)
      .def_rw("attributes", &WriteOptions::attributes)
      .def_rw("image_only", &WriteOptions::image_only)
      .def_rw("keep_levels", &WriteOptions::keep_levels)
      .def_rw("skip_broken", &WriteOptions::skip_broken)
      .def_rw("overwrite", &WriteOptions::overwrite)
      .def_rw("dry_run", &WriteOptions::dry_run);
  nb::class_<PyramidOptions>(module, "PyramidOptions")
      .def(nb::init<>())
      .def_rw("levels", &PyramidOptions::levels)
      .def_rw("factors", &PyramidOptions::factors)
      .def_rw("method", &PyramidOptions::method)
      .def_rw("from_level", &PyramidOptions::from_level)
      .def_rw("fractional_factors", &PyramidOptions::fractional_factors)
      .def_rw("shapes", &PyramidOptions::shapes)
      .def_rw("region", &PyramidOptions::region)
      .def_rw("dry_run", &PyramidOptions::dry_run);
  nb::class_<Report>(module, "Report")
      .def_ro("corrected", &Report::corrected)
      .def_ro("not_finite", &Report::not_finite)
      .def_ro("not_positive", &Report::not_positive)
      .def_ro("hot", &Report::hot)
      .def_prop_ro("plan", [](const Report& report) { return decode(report.plan); });
}

}  // namespace voxmill::python
