// A program that names what the public headers have offered since 0.1.0. It is compiled and never
// run: if it no longer compiles, neither do users' programs.

#include <voxmill/voxmill.h>

namespace voxmill::public_api {

template <class... Values>
void use(const Values&...);

inline void enumerations() {
  use(DType::boolean, DType::uint8, DType::int8, DType::uint16, DType::int16, DType::uint32,
      DType::int32, DType::uint64, DType::int64, DType::float16, DType::float32, DType::float64,
      DType::complex64, DType::complex128);
  use(ErrorKind::invalid_argument, ErrorKind::mismatch, ErrorKind::not_found, ErrorKind::exists,
      ErrorKind::corrupt, ErrorKind::unsupported, ErrorKind::io, ErrorKind::memory,
      ErrorKind::interrupted);
  use(Elements::numbers, Elements::text, Elements::bytes);
  use(ArrayMemory::host, ArrayMemory::cuda, ArrayMemory::opencl);
}

inline void fields(const ValidateOptions& s) {
  use(s.deep);
}

inline void fields(const Validation::Remark& s) {
  use(s.path, s.message);
}

inline void fields(const Validation& s) {
  use(s.errors, s.warnings, s.advice, s.images);
}

inline void fields(const PreviewOptions& s) {
  use(s.input, s.projection, s.at, s.time, s.size, s.labels, s.tracks, s.picks, s.overwrite);
}

inline void fields(const PickOptions& s) {
  use(s.count, s.false_alarms, s.min_score, s.min_distance, s.border, s.subvoxel, s.refine);
}

inline void fields(const FilterOptions& s) {
  use(s.lowpass, s.highpass, s.whiten, s.suppress_beads, s.tilt_range, s.tilts, s.dose,
      s.dose_per_tilt, s.dose_weighting, s.defocus, s.voltage, s.spherical_aberration,
      s.amplitude_contrast, s.phase_shift, s.phase_flipped, s.tilt_axis, s.beam_axis);
}

inline void fields(const MatchOptions& s) {
  use(s.mask, s.target_mask, s.score, s.order, s.float64, s.rotations, s.angular_step, s.diameter,
      s.rotation_options, s.name, s.output, s.maps, s.overwrite, s.dry_run, s.filters, s.invert,
      s.mirror, s.background, s.coarse_to_fine, s.candidates, s.picking, s.report);
}

inline void fields(const Pick& s) {
  use(s.x, s.y, s.z, s.rot, s.tilt, s.psi, s.score);
}

inline void fields(const ExportOptions& s) {
  use(s.format, s.name, s.tilt_pixel_size, s.overwrite, s.dry_run);
}

inline void fields(const TomogramPicks& s) {
  use(s.tomogram, s.picks, s.name);
}

inline void fields(const Slice& s) {
  use(s.start, s.stop, s.step);
}

inline void fields(const OpenOptions& s) {
  use(s.level, s.axes, s.voxel_size, s.unit);
}

inline void fields(const ArrayOptions& s) {
  use(s.axes, s.scale, s.translation, s.unit, s.label);
}

inline void fields(const NormalizeOptions& s) {
  use(s.limits, s.quantiles, s.gamma, s.ceiling, s.to);
}

inline void fields(const ResampleOptions& s) {
  use(s.voxel_size, s.shape, s.method, s.antialias);
}

inline void fields(const Progress& s) {
  use(s.task, s.done, s.total);
}

inline void fields(const Part& s) {
  use(s.index, s.count);
}

inline void fields(const RunOptions& s) {
  use(s.threads, s.memory, s.whole_process, s.device, s.progress, s.note, s.profile, s.job_bytes,
      s.part);
}

inline void fields(const WriteOptions& s) {
  use(s.ome_version, s.levels, s.factors, s.method, s.label, s.chunks, s.shards, s.codec,
      s.separator, s.overwrite, s.dry_run, s.shapes, s.paths, s.fill_value, s.attributes,
      s.image_only, s.skip_broken, s.keep_levels);
}

inline void fields(const IntoOptions& s) {
  use(s.method, s.dry_run);
}

inline void fields(const PyramidOptions& s) {
  use(s.levels, s.factors, s.method, s.from_level, s.dry_run, s.shapes, s.region);
}

inline void fields(const Description& s) {
  use(s.text, s.json, s.notes);
}

inline void fields(const Report& s) {
  use(s.plan, s.peak_bytes, s.input_chunks, s.planned_decodes, s.decodes, s.bytes_written,
      s.corrected, s.not_finite, s.not_positive, s.hot);
}

inline void fields(const RotationOptions& s) {
  use(s.symmetry, s.cone, s.cone_axis, s.dimensions);
}

inline void fields(const TransformOptions& s) {
  use(s.rotation, s.translation, s.order, s.centre, s.mask, s.mask_out);
}

inline void fields(const FlatFieldOptions& s) {
  use(s.interpolation, s.current, s.flat_method, s.dark_method, s.nan_value, s.distortion,
      s.distortion_tile, s.hot_pixels, s.double_flat, s.minus_log);
}

inline void fields(const FrameRun& s) {
  use(s.frames, s.position, s.current);
}

inline void fields(const ScanOptions& s) {
  use(s.input, s.flats, s.darks, s.skip_frames, s.angles, s.angles_from, s.currents,
      s.currents_from, s.exposure, s.crop, s.bin);
}

inline void fields(const HistogramOptions& s) {
  use(s.bins, s.range, s.spacing);
}

inline void fields(const Histogram& s) {
  use(s.counts, s.edges, s.below, s.above);
}

inline void fields(const StatisticsOptions& s) {
  use(s.quantiles, s.histogram, s.per_channel, s.store);
}

inline void fields(const Statistics& s) {
  use(s.count, s.nan, s.infinite, s.min, s.max, s.mean, s.std, s.quantiles, s.histogram,
      s.channels);
}

inline void fields(const TemplateOptions& s) {
  use(s.voxel_size, s.box, s.lowpass, s.invert, s.mirror, s.assembly, s.mask_shape, s.mask_size,
      s.mask_edge, s.threshold);
}

inline void fields(const Template& s) {
  use(s.density, s.mask);
}

inline void fields(const Column& s) {
  use(s.dtype, s.shape, s.data, s.elements);
}

inline void fields(const Property& s) {
  use(s.name, s.values, s.missing, s.data);
}

inline void fields(const TrackReadOptions& s) {
  use(s.dataset);
}

inline void fields(const TrackWriteOptions& s) {
  use(s.format, s.zarr_format, s.dataset, s.like, s.overwrite);
}

inline void fields(const TrackCounts& s) {
  use(s.nodes, s.edges, s.divisions, s.tracklets, s.lineages);
}

inline void fields(const DatasetPaths& s) {
  use(s.name, s.image, s.tracks);
}

inline void fields(const ArrayView& s) {
  use(s.data, s.dtype, s.shape, s.strides, s.swapped, s.memory, s.offset);
}

inline void fields(const ConvertOptions& s) {
  use(s.input, s.steps);
}

inline void volumes(const Volume& v, const std::filesystem::path& path, const RunOptions& run) {
  use(version(), dtype_name(parse_dtype("uint8")), item_size(v.dtype()), parse_bytes("1G"));
  use(Error(ErrorKind::io, "text").kind(), describe_devices());
  use(open(path), open(path, OpenOptions()), describe(path), describe(path, OpenOptions()),
      list_images(path));
  use(asvolume(ArrayView()), asvolume(ArrayView(), ArrayOptions(), std::make_shared<int>()));
  use(v.shape(), v.axes(), v.scale(), v.translation(), v.units(), v.channel_names());
  use(v.crop({{'z', {0, 1}}}), v.stride({2}), v.reverse_time(), v.bin({2}), v.bin({2}, "max"));
  use(v.resample(), v.resample(ResampleOptions()), v.normalize(),
      v.normalize(NormalizeOptions(), run), v.astype(DType::uint8));
  use(v.stored_quantiles(), v.limits({0, 1}), v.limits({0, 1}, run));
  use(v.statistics(), v.statistics(StatisticsOptions(), run), v.histogram(),
      v.histogram(HistogramOptions(), run));
  use(v.read(ArrayView()), v.read(ArrayView(), run), v.write(path),
      v.write(path, WriteOptions(), run));
  use(v.write_into(path), v.write_into(path, IntoOptions(), run));
  use(convert(path, path), convert(path, path, WriteOptions(), ConvertOptions(), run));
  use(build_pyramid(path), build_pyramid(path, PyramidOptions(), run));
  create_pyramid(path, {2, 2}, DType::uint8);
  create_pyramid(path, {2, 2}, DType::uint8, ArrayOptions(), WriteOptions());
  use(validate(path).json(), validate(path, ValidateOptions(), run));
  preview(path, path);
  preview(path, path, PreviewOptions(), run);
  use(find_parts(path), answer_part(v, "", run));
  use(spread_statistics(v, StatisticsOptions(), Spread()),
      spread_statistics(v, StatisticsOptions(), Spread(), run));
  for (const std::string& note : v.notes()) use(note);
  use(RunOptions{.note = [](const std::string& note) { use(note); }});
}

inline void scans(const Volume& v, const std::filesystem::path& path, const RunOptions& run) {
  const Scan scan = open_scan(path);
  use(open_scan(path, ScanOptions(), FlatFieldOptions()));
  use(scan.angles(), scan.notes(), scan.describe(), scan.corrected(), scan.corrected(run),
      scan.outline());
  const std::vector<FrameRun> frames;
  use(FlatField(frames, frames)(v),
      FlatField(frames, frames, FlatFieldOptions(), run)(v, {0}, {1.0}, run));
}

inline void matching(const Volume& v, const std::filesystem::path& path, const RunOptions& run) {
  const Match m = match(v, v);
  const std::vector<Pick> picks = m.pick();
  use(match(v, v, MatchOptions(), run), open_match(path), open_matches(path), tomogram_name(v));
  use(m.scores(), m.rotation_index(), m.rotations(), m.sigma(), m.report(), m.name());
  use(m.pick(PickOptions(), run), m.average(picks), m.average(picks, run));
  m.write_picks(path, picks);
  m.write_picks(path, picks, ExportOptions(), run);
  m.write_report(path, picks);
  m.write_report(path, picks, PickOptions(), true, run);
  const auto options_of = [](const std::string& /*name*/) { return MatchOptions(); };
  use(match_all({v}, v, path, options_of), match_all({v}, v, path, options_of, run));
  use(refine(v, v, picks), refine(v, v, picks, MatchOptions(), run));
  use(read_picks(path, v), read_picks(path, v, ExportOptions()));
  write_picks(path, std::vector<TomogramPicks>());
  write_picks(path, std::vector<TomogramPicks>(), ExportOptions(), run);
  use(rotation_set(7), rotation_set(7, RotationOptions()), read_rotations(path));
  rigid_transform(v, ArrayView(), TransformOptions());
  rigid_transform(v, ArrayView(), TransformOptions(), run);
  use(make_template(v, TemplateOptions()), make_template(path, TemplateOptions(), run),
      open_template(path, v));
}

inline void graphs(const Volume& v, const std::filesystem::path& path, const RunOptions& run) {
  const Tracks t = read_tracks(path);
  use(read_tracks(path, TrackReadOptions(), run), Tracks(t.node_ids(), t.edges()));
  use(Tracks(t.node_ids(), t.edges(), t.node_props(), t.edge_props(), t.metadata()));
  use(t.notes(), t.links(), t.positions(), t.tracklets(), t.lineages(), t.counts(), t.describe());
  use(t.reverse_time(), t.reverse_time(3), t.moved_onto(v, v), t.moved_back(v, v),
      t.moved_back(v, v, t));
  t.write(path);
  t.write(path, TrackWriteOptions(), run);
  use(convert_tracks(path, path), convert_tracks(path, path, TrackWriteOptions(), run));
  use(find_dataset(path), find_dataset(path, true), list_datasets(path), list_datasets(path, true));
}

}  // namespace voxmill::public_api
