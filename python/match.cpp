#include <nanobind/stl/array.h>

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
      .def_rw("overwrite", &MatchOptions::overwrite);
  nb::class_<PickOptions>(module, "PickOptions")
      .def(nb::init<>())
      .def_rw("count", &PickOptions::count)
      .def_rw("false_alarms", &PickOptions::false_alarms)
      .def_rw("min_score", &PickOptions::min_score)
      .def_rw("min_distance", &PickOptions::min_distance)
      .def_rw("border", &PickOptions::border)
      .def_rw("subvoxel", &PickOptions::subvoxel);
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
  module.def("open_match", &open_match, WithoutGil());
}

}  // namespace voxmill::python
