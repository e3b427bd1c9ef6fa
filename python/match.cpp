#include <nanobind/stl/array.h>
#include <nanobind/stl/variant.h>

#include <cstring>

#include "bindings.h"

namespace voxmill::python {
namespace {

/// Lists of plain structs cross as their bytes, which NumPy makes and takes in one go.
template <class T>
std::vector<T> from_bytes(const nb::bytes& bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  if (!values.empty())
    std::memcpy(static_cast<void*>(values.data()), bytes.data(), values.size() * sizeof(T));
  return values;
}

template <class Compute>
nb::bytes computed_bytes(const Compute& compute) {
  decltype(compute()) values;
  {
    const GilReleased released;
    values = compute();
  }
  return bytes_of(values);
}

template <class Model>
std::pair<Volume, Volume> template_and_mask(const Model& model, const TemplateOptions& options,
                                            const RunOptions& run) {
  const Template made = make_template(model, options, run);
  return {made.density, made.mask};
}

void bind_match_options(nb::module_& module) {
  nb::class_<RotationOptions>(module, "RotationOptions")
      .def(nb::init<>())
      .def_rw("symmetry", &RotationOptions::symmetry)
      .def_rw("cone", &RotationOptions::cone)
      .def_rw("cone_axis", &RotationOptions::cone_axis)
      .def_rw("dimensions", &RotationOptions::dimensions);
  nb::class_<TransformOptions>(module, "TransformOptions")
      .def(nb::init<>())
      .def_rw("rotation", &TransformOptions::rotation)
      .def_rw("translation", &TransformOptions::translation)
      .def_rw("order", &TransformOptions::order)
      .def_rw("centre", &TransformOptions::centre)
      .def_rw("mask", &TransformOptions::mask)
      .def_rw("mask_out", &TransformOptions::mask_out);
  nb::class_<FilterOptions>(module, "FilterOptions")
      .def(nb::init<>())
      .def_rw("lowpass", &FilterOptions::lowpass)
      .def_rw("highpass", &FilterOptions::highpass)
      .def_rw("whiten", &FilterOptions::whiten)
      .def_rw("suppress_beads", &FilterOptions::suppress_beads)
      .def_rw("tilt_range", &FilterOptions::tilt_range)
      .def_rw("tilts", &FilterOptions::tilts)
      .def_rw("dose", &FilterOptions::dose)
      .def_rw("dose_per_tilt", &FilterOptions::dose_per_tilt)
      .def_rw("dose_weighting", &FilterOptions::dose_weighting)
      .def_rw("defocus", &FilterOptions::defocus)
      .def_rw("voltage", &FilterOptions::voltage)
      .def_rw("spherical_aberration", &FilterOptions::spherical_aberration)
      .def_rw("amplitude_contrast", &FilterOptions::amplitude_contrast)
      .def_rw("phase_shift", &FilterOptions::phase_shift)
      .def_rw("phase_flipped", &FilterOptions::phase_flipped)
      .def_rw("tilt_axis", &FilterOptions::tilt_axis)
      .def_rw("beam_axis", &FilterOptions::beam_axis);
  nb::class_<TemplateOptions>(module, "TemplateOptions")
      .def(nb::init<>())
      .def_rw("voxel_size", &TemplateOptions::voxel_size)
      .def_rw("box", &TemplateOptions::box)
      .def_rw("lowpass", &TemplateOptions::lowpass)
      .def_rw("invert", &TemplateOptions::invert)
      .def_rw("mirror", &TemplateOptions::mirror)
      .def_rw("assembly", &TemplateOptions::assembly)
      .def_rw("mask_shape", &TemplateOptions::mask_shape)
      .def_rw("mask_size", &TemplateOptions::mask_size)
      .def_rw("mask_edge", &TemplateOptions::mask_edge)
      .def_rw("threshold", &TemplateOptions::threshold);
  nb::class_<MatchOptions>(module, "MatchOptions")
      .def(nb::init<>())
      .def_rw("mask", &MatchOptions::mask)
      .def_rw("target_mask", &MatchOptions::target_mask)
      .def_rw("score", &MatchOptions::score)
      .def_rw("order", &MatchOptions::order)
      .def_rw("float64", &MatchOptions::float64)
      .def_prop_rw(
          "rotations", [](const MatchOptions& options) { return bytes_of(options.rotations); },
          [](MatchOptions& options, const nb::bytes& bytes) {
            options.rotations = from_bytes<Rotation>(bytes);
          })
      .def_rw("angular_step", &MatchOptions::angular_step)
      .def_rw("diameter", &MatchOptions::diameter)
      .def_rw("rotation_options", &MatchOptions::rotation_options)
      .def_rw("name", &MatchOptions::name)
      .def_rw("output", &MatchOptions::output)
      .def_rw("maps", &MatchOptions::maps)
      .def_rw("overwrite", &MatchOptions::overwrite)
      .def_rw("filters", &MatchOptions::filters)
      .def_rw("invert", &MatchOptions::invert)
      .def_rw("mirror", &MatchOptions::mirror)
      .def_rw("background", &MatchOptions::background)
      .def_rw("coarse_to_fine", &MatchOptions::coarse_to_fine)
      .def_rw("candidates", &MatchOptions::candidates)
      .def_rw("picking", &MatchOptions::picking)
      .def_rw("report", &MatchOptions::report);
  nb::class_<PickOptions>(module, "PickOptions")
      .def(nb::init<>())
      .def_rw("count", &PickOptions::count)
      .def_rw("false_alarms", &PickOptions::false_alarms)
      .def_rw("min_score", &PickOptions::min_score)
      .def_rw("min_distance", &PickOptions::min_distance)
      .def_rw("border", &PickOptions::border)
      .def_rw("subvoxel", &PickOptions::subvoxel)
      .def_rw("refine", &PickOptions::refine);
  nb::class_<ExportOptions>(module, "ExportOptions")
      .def(nb::init<>())
      .def_rw("format", &ExportOptions::format)
      .def_rw("name", &ExportOptions::name)
      .def_rw("tilt_pixel_size", &ExportOptions::tilt_pixel_size)
      .def_rw("overwrite", &ExportOptions::overwrite);
}

}  // namespace

void bind_match(nb::module_& module) {
  bind_match_options(module);
  nb::class_<Match>(module, "Match")
      .def("scores", &Match::scores)
      .def("rotation_index", &Match::rotation_index)
      .def("rotations", [](const Match& result) { return bytes_of(result.rotations()); })
      .def("sigma", &Match::sigma)
      .def("name", &Match::name)
      .def("average",
           [](const Match& result, const nb::bytes& rows, const RunOptions& run) {
             const auto picks = from_bytes<Pick>(rows);
             const GilReleased released;
             return result.average(picks, run);
           })
      .def("write_report",
           [](const Match& result, const std::filesystem::path& path, const nb::bytes& rows,
              const PickOptions& picking, bool overwrite, const RunOptions& run) {
             const auto picks = from_bytes<Pick>(rows);
             const GilReleased released;
             result.write_report(path, picks, picking, overwrite, run);
           })
      .def("pick",
           [](const Match& result, const PickOptions& options, const RunOptions& run) {
             return computed_bytes([&] { return result.pick(options, run); });
           })
      .def("write_picks",
           [](const Match& result, const std::filesystem::path& path, const nb::bytes& picks,
              const ExportOptions& options, const RunOptions& run) {
             result.write_picks(path, from_bytes<Pick>(picks), options, run);
           });
  module.def("rotation_set", [](double step, const RotationOptions& options) {
    return computed_bytes([&] { return rotation_set(step, options); });
  });
  module.def("rigid_transform", &rigid_transform, WithoutGil());
  module.def("match", &match, WithoutGil());
  module.def("tomogram_stem", &tomogram_stem);
  module.def("tomogram_name", &tomogram_name);
  module.def("open_template", &open_template, WithoutGil());
  module.def("make_template", &template_and_mask<std::filesystem::path>, WithoutGil());
  module.def("make_template", &template_and_mask<Volume>, WithoutGil());
  module.def(
      "match_all",
      [](const std::vector<Volume>& tomograms, const Volume& particle,
         const std::filesystem::path& folder, const std::map<std::string, MatchOptions>& options,
         const RunOptions& run) {
        return match_all(
            tomograms, particle, folder, [&](const std::string& name) { return options.at(name); },
            run);
      },
      WithoutGil());
  module.def("refine", [](const Volume& tomogram, const Volume& particle, const nb::bytes& rows,
                          const MatchOptions& options, const RunOptions& run) {
    const auto picks = from_bytes<Pick>(rows);
    return computed_bytes([&] { return refine(tomogram, particle, picks, options, run); });
  });
  module.def("read_picks", [](const std::filesystem::path& path, const Volume& tomogram,
                              const ExportOptions& options) {
    return computed_bytes([&] { return read_picks(path, tomogram, options); });
  });
  module.def("write_picks", [](const std::filesystem::path& path,
                               const std::vector<std::pair<Volume, nb::bytes>>& given,
                               const ExportOptions& options, const RunOptions& run) {
    std::vector<TomogramPicks> lists;
    lists.reserve(given.size());
    for (const auto& [tomogram, rows] : given) lists.push_back({tomogram, from_bytes<Pick>(rows)});
    write_picks(path, lists, options, run);
  });
  module.def("open_match", &open_match, WithoutGil());
}

}  // namespace voxmill::python
