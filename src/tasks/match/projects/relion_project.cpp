#include "tasks/match/projects/relion_project.h"

#include <set>

#include "base/error.h"
#include "tasks/match/geometry.h"
#include "tasks/match/picks/tomogram_names.h"

namespace voxmill::matching {
namespace {

constexpr Index most_project_bytes = 64 * mebibyte;
constexpr Index most_note_bytes = mebibyte;
/// RELION rounds its boxes to an even size, which changes the voxel size a little.
constexpr double voxel_size_tolerance = 0.01;

std::string project_cell(const Table& table, const Row& row, const std::string& name) {
  const auto column = table.find(to_lower(name));
  return column ? row[*column] : "";
}

std::optional<double> project_number(const Table& table, const Row& row, const std::string& name) {
  if (!table.find(to_lower(name))) return std::nullopt;
  const std::string text = project_cell(table, row, name);
  const auto value = saved_number(text);
  if (!value)
    fail(ErrorKind::corrupt, "{} has '{}' for {}, which is no number.",
         project_cell(table, row, "rlnTomoName"), text, name);
  return value;
}

ProjectTomogram read_project_row(const Path& path, const Table& table, const Row& row) {
  // RELION leaves 0 in the columns of a tomogram that it has not reconstructed yet.
  const auto known = [&](const std::string& name) {
    const auto value = project_number(table, row, name);
    return value.value_or(0) > 0 ? value : std::nullopt;
  };
  ProjectTomogram entry{
      .name = project_cell(table, row, "rlnTomoName"),
      .tilt_series = project_cell(table, row, "rlnTomoTiltSeriesStarFile"),
      .lens = {known("rlnVoltage"), project_number(table, row, "rlnSphericalAberration"),
               project_number(table, row, "rlnAmplitudeContrast"), path.native()},
      .pixel_size = known("rlnTomoTiltSeriesPixelSize"),
      .binning = known("rlnTomoTomogramBinning"),
      .size = {known("rlnTomoSizeX"), known("rlnTomoSizeY"), known("rlnTomoSizeZ")},
      .hand = project_number(table, row, "rlnTomoHand")};
  for (const auto& [column, stand_in] :
       {std::pair("rlnTomoReconstructedTomogram", ""),
        std::pair("rlnTomoReconstructedTomogramHalf1", "half"),
        std::pair("rlnTomoReconstructedTomogramDenoised", "denoised"),
        std::pair("rlnTomoDenoisedTomogram", "denoised")}) {
    entry.file = project_cell(table, row, column);
    entry.stand_in = stand_in;
    if (!entry.file.empty()) break;
  }
  return entry;
}

/// The list's paths start at the project's folder, which no file names. One way to find them is
/// chosen for all rows, so that a missing file is never replaced by another project's.
void locate_files(RelionProject& project) {
  std::vector<Path*> paths;
  for (ProjectTomogram& row : project.tomograms) {
    for (Path* const path : {&row.file, &row.tilt_series}) {
      if (!path->empty() && path->is_relative()) paths.push_back(path);
    }
  }
  using Way = std::function<Path(const Path&)>;
  const auto from = [](const Path& root) -> Way {
    return [root](const Path& path) { return (root / path).lexically_normal(); };
  };
  const Path job = project.file.parent_path();
  const Way in_copied_job = [&](const Path& path) {
    return job / path.parent_path().filename() / path.filename();
  };
  // A job's folder lies two below the project's. RELION itself starts at the working directory.
  const std::array ways{from(job), from(job / ".." / ".."), from(job / ".."), in_copied_job,
                        from({})};
  const auto found = std::ranges::find_if(ways, [&](const Way& way) {
    return std::ranges::any_of(paths, [&](const Path* path) { return is_present(way(*path)); });
  });
  for (Path* const path : paths) *path = (found == ways.end() ? ways.back() : *found)(*path);
}

}  // namespace

bool job_corrected_ctf(const Path& tilt_series) {
  const Path folder = parent_folder(std::filesystem::absolute(tilt_series).lexically_normal());
  // RELION appends to this file each command that the job runs.
  const Path note = folder.parent_path() / "note.txt";
  if (folder.filename() != "tilt_series" || !is_file(note)) return false;
  const std::string text = File::open(note).read_start(most_note_bytes);
  const std::size_t start = text.rfind("relion_tomo_reconstruct_tomogram");
  if (start == std::string::npos) return false;
  const Row words = words_of(std::string_view(text).substr(start, text.find('\n', start) - start));
  return std::ranges::any_of(words, [](const std::string& word) {
    return word == "--fourier" || word == "--ctf" || word == "--skip_wiener";
  });
}

std::optional<RelionProject> RelionProject::read(const Path& path) {
  return naming(path.native(), [&]() -> std::optional<RelionProject> {
    if (is_file(path) && File::open(path).size() > most_project_bytes) return std::nullopt;
    const std::vector<Table> tables = read_star(read_saved_text(path));
    const auto table = std::ranges::find_if(tables, [](const Table& own) {
      return own.find("rlntomotiltseriesstarfile") && own.find("rlntomoname");
    });
    if (table == tables.end()) return std::nullopt;
    RelionProject project{path};
    std::set<std::string> names;
    for (const Row& row : table->rows) {
      if (row.size() != table->columns.size())
        fail(ErrorKind::corrupt, "row {} has {} for {} columns. Is the file cut short?",
             names.size() + 1, counted(std::ssize(row), "value"), table->columns.size());
      const std::string& name =
          project.tomograms.emplace_back(read_project_row(path, *table, row)).name;
      if (name.empty()) fail(ErrorKind::corrupt, "row {} has no rlnTomoName.", names.size() + 1);
      if (!names.insert(name).second) fail(ErrorKind::corrupt, "it lists {} twice.", name);
    }
    if (names.empty()) fail(ErrorKind::mismatch, "it lists no tomogram.");
    locate_files(project);
    return project;
  });
}

const ProjectTomogram& RelionProject::find(const Path& tomogram,
                                           const std::vector<std::string>& names) const {
  std::set<std::string> listed;
  for (const ProjectTomogram& row : tomograms) {
    std::error_code ignored;
    if (!tomogram.empty() && std::filesystem::equivalent(row.file, tomogram, ignored)) return row;
    listed.insert(row.name);
  }
  const std::set<std::string> own = names_of_tomogram(names, listed);
  if (own.size() != 1)
    fail({ErrorKind::mismatch, "not_in_project"},
         "{}: it lists {}, such as {}, but no single one is called {}. Pass this one's rlnTomoName "
         "as `name=`, or as `tilts=` the file in its rlnTomoTiltSeriesStarFile.",
         file.native(), counted(std::ssize(listed), "tomogram"), *listed.begin(), names.at(0));
  return *std::ranges::find(tomograms, *own.begin(), &ProjectTomogram::name);
}

void RelionProject::require_series(const ProjectTomogram& row) const {
  if (is_file(row.tilt_series)) return;
  fail({ErrorKind::not_found, "missing_tilt_series"},
       "{}: the tilt series of {} is missing: its rlnTomoTiltSeriesStarFile leads to {}. Restore "
       "it, or remove the row.",
       file.native(), row.name, row.tilt_series.native());
}

void RelionProject::require_files(bool needs_series) const {
  const auto is_missing = [](const ProjectTomogram& row) { return !is_present(row.file); };
  for (const ProjectTomogram& row : tomograms) {
    if (row.file.empty())
      fail({ErrorKind::not_found, "missing_tomogram"},
           "{}: {} has no rlnTomoReconstructedTomogram. Use the list that the job Reconstruct "
           "tomograms wrote; or name the tomograms, and pass this file as `tilts=`.",
           file.native(), row.name);
    if (is_missing(row)) {
      const Index others = std::ranges::count_if(tomograms, is_missing) - 1;
      fail({ErrorKind::not_found, "missing_tomogram"},
           "{}: the tomogram of {}, {}, is missing{}. Restore what is missing; or name the "
           "tomograms that are there, and pass this file as `tilts=`.",
           file.native(), row.name, row.file.native(),
           others > 0 ? ", like " + counted(others, "other") : "");
    }
    if (needs_series) require_series(row);
  }
}

Volume RelionProject::open(const ProjectTomogram& row, OpenOptions options) const {
  Volume tomogram = voxmill::open(row.file, options);
  const std::optional<double> stated = row.voxel_size();
  if (!stated) return tomogram;
  const auto own = frame_of(tomogram).voxel_size;
  if (options.voxel_size.empty() && (!own || has_placeholder_size(tomogram))) {
    options.voxel_size = {*stated};
    options.unit = "angstrom";
    return voxmill::open(row.file, options);
  }
  if (own && std::abs(own->back() / *stated - 1) > voxel_size_tolerance)
    fail({ErrorKind::mismatch, "project_contradicts_tomogram"},
         "{}: it says that {} has voxels of {:.6g} angstroms, but {} has {:.6g}. If the latter is "
         "wrong, pass `voxel_size={:.6g}`.",
         file.native(), row.name, *stated, row.file.native(), own->back(), *stated);
  return tomogram;
}

void RelionProject::check_extent(const ProjectTomogram& row, const Volume& tomogram) const {
  const PickFrame frame = frame_of(tomogram);
  const bool is_placeholder = has_placeholder_size(tomogram);
  std::array<double, 3> expected{};
  bool agrees = true;
  for (int i = 0; i < 3; ++i) {
    const auto length = static_cast<double>(frame.shape.at(axis_x - i));
    const std::optional<double> binning = frame.voxel_size && row.pixel_size && !is_placeholder
                                              ? frame.voxel_size->at(2 - i) / *row.pixel_size
                                              : row.binning;
    const std::optional<double>& size = row.size.at(i);
    expected.at(i) = size && binning ? *size / *binning : length;
    // Programs round a binned size up, down or to an even number.
    agrees = agrees && std::abs(expected.at(i) - length) < 2;
  }
  if (agrees) return;
  fail({ErrorKind::mismatch, "project_contradicts_tomogram"},
       "{}: by its sizes, {} is {:.0f} voxels along x, y and z, but {} is {} x {} x {}, so RELION "
       "would misplace the picks. Is the tomogram cropped, turned, or of another job?",
       file.native(), row.name, fmt::join(expected, " x "), Volume::State::of(tomogram).name(),
       frame.shape[axis_x], frame.shape[axis_y], frame.shape[axis_z]);
}

}  // namespace voxmill::matching
