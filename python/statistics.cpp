#include "bindings.h"

namespace voxmill::python {

void bind_statistics(nb::module_& module) {
  bind_table<HistogramOptions>(module, "HistogramOptions");
  bind_table<StatisticsOptions>(module, "StatisticsOptions")
      .def_rw("histogram", &StatisticsOptions::histogram);
  nb::class_<Histogram>(module, "Histogram")
      .def_prop_ro("counts", [](const Histogram& histogram) { return bytes_of(histogram.counts); })
      .def_prop_ro("edges", [](const Histogram& histogram) { return bytes_of(histogram.edges); })
      .def_ro("below", &Histogram::below)
      .def_ro("above", &Histogram::above);
  nb::class_<Statistics>(module, "Statistics")
      .def_ro("count", &Statistics::count)
      .def_ro("nan", &Statistics::nan)
      .def_ro("infinite", &Statistics::infinite)
      .def_ro("min", &Statistics::min)
      .def_ro("max", &Statistics::max)
      .def_ro("mean", &Statistics::mean)
      .def_ro("std", &Statistics::std)
      .def_ro("quantiles", &Statistics::quantiles)
      .def_ro("histogram", &Statistics::histogram)
      .def_ro("channels", &Statistics::channels);
  // This function reads no voxels itself, so it keeps the GIL.
  module.def("spread_statistics", [](const Volume& volume, const StatisticsOptions& options,
                                     const nb::callable& ask, const RunOptions& run) {
    const auto spread = [&](const std::string& question,
                            const std::function<void(std::string_view)>& take) {
      for (const nb::handle answer : ask(nb::bytes(question.data(), question.size()))) {
        const auto bytes = nb::cast<nb::bytes>(answer);
        take({bytes.c_str(), bytes.size()});
      }
    };
    return spread_statistics(volume, options, spread, run);
  });
  module.def("answer_part",
             [](const Volume& volume, const nb::bytes& question, const RunOptions& run) {
               const std::string asked(question.c_str(), question.size());
               std::string answer;
               {
                 const GilReleased released;
                 answer = answer_part(volume, asked, run);
               }
               return nb::bytes(answer.data(), answer.size());
             });
}

}  // namespace voxmill::python
