// Each program states in its own column what its coordinates count:
//
// - RELION 4 and 5 count pixels of the tilt series, rlnTomoTiltSeriesPixelSize, however the
//   particles' images were binned.
// - RELION 3.1 counts pixels of the micrograph, rlnMicrographPixelSize.
// - Warp and M take rlnPixelSize or rlnImagePixelSize, or as RELION 3.0 does rlnDetectorPixelSize,
//   in micrometers, over rlnMagnification.
// - pytom-match-pick writes angstroms as rlnDetectorPixelSize, and no magnification.

#include "tasks/match/picks/star_pixels.h"

#include <map>

#include "base/error.h"

namespace voxmill::matching {
namespace {

/// Finds a table's columns once, for all of its rows.
class PixelColumns {
 public:
  explicit PixelColumns(const Table& table)
      : table_(table),
        coordinate_(table.find_any({"rlntomotiltseriespixelsize", "rlnmicrographpixelsize"})),
        image_(table.find_any({"rlnpixelsize", "rlnimagepixelsize"})),
        detector_(table.find("rlndetectorpixelsize")),
        magnification_(table.find("rlnmagnification")) {}

  /// Whether this table has a kind of size that `other` lacks.
  bool adds_to(const PixelColumns& other) const {
    return (coordinate_ && !other.coordinate_) ||
           ((image_ || detector_) && !other.image_ && !other.detector_);
  }

  /// Returns the sizes that the row itself states. Neither stands in for the other yet.
  StarPixels in(const Row& row) const {
    StarPixels pixels{size_in(row, coordinate_), size_in(row, image_)};
    if (!image_ && detector_)
      pixels.origin =
          size_in(row, detector_) * (magnification_ ? 1e4 / size_in(row, magnification_) : 1);
    return pixels;
  }

 private:
  double size_in(const Row& row, std::optional<std::size_t> column) const {
    if (!column) return 0;
    const std::string text = *column < row.size() ? row[*column] : "";
    const double size = saved_number(text).value_or(0);
    if (!(size > 0))
      fail(ErrorKind::corrupt,
           "it has '{}' for {}, which must be positive. Correct it, or pass the pixel size of its "
           "coordinates as `tilt_pixel_size=`.",
           text, table_.columns[*column]);
    return size;
  }

  const Table& table_;
  std::optional<std::size_t> coordinate_;
  std::optional<std::size_t> image_;
  std::optional<std::size_t> detector_;
  std::optional<std::size_t> magnification_;
};

/// Returns for each particle the row of its optics group.
std::vector<const Row*> optics_rows(const Table& particles, const Table& optics) {
  std::vector<const Row*> rows(particles.rows.size(), &optics.rows.at(0));
  if (optics.rows.size() == 1) return rows;
  const std::string key =
      particles.find("rlnopticsgroup") ? "rlnopticsgroup" : "rlnopticsgroupname";
  const auto own = particles.find(key);
  const auto theirs = optics.find(key);
  if (!own || !theirs) {
    const PixelColumns columns(optics);
    const StarPixels first = columns.in(optics.rows[0]);
    for (const Row& row : optics.rows) {
      if (const StarPixels other = columns.in(row);
          other.coordinate != first.coordinate || other.origin != first.origin)
        fail(ErrorKind::corrupt,
             "its optics groups differ in their pixel size, and its picks have no rlnOpticsGroup. "
             "Pass the pixel size of their coordinates as `tilt_pixel_size=`.");
    }
    return rows;
  }
  std::map<std::string, const Row*> groups;
  for (const Row& row : optics.rows) {
    if (*theirs < row.size()) groups.emplace(row[*theirs], &row);
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto found = groups.find(particles.rows[i].at(*own));
    if (found == groups.end())
      fail(ErrorKind::corrupt,
           "pick {} is of optics group {}, which the file lacks. Pass the pixel size of its "
           "coordinates as `tilt_pixel_size=`.",
           i + 1, particles.rows[i].at(*own));
    rows[i] = found->second;
  }
  return rows;
}

}  // namespace

std::vector<StarPixels> read_star_pixels(const Table& particles, const Table& optics) {
  const PixelColumns own(particles);
  const PixelColumns shared(optics);
  const std::vector<const Row*> groups = shared.adds_to(own) && !optics.rows.empty()
                                             ? optics_rows(particles, optics)
                                             : std::vector<const Row*>();
  std::vector<StarPixels> all;
  for (std::size_t i = 0; i < particles.rows.size(); ++i) {
    StarPixels pixels = own.in(particles.rows[i]);
    const StarPixels group = groups.empty() ? StarPixels{} : shared.in(*groups[i]);
    if (pixels.coordinate == 0) pixels.coordinate = group.coordinate;
    if (pixels.origin == 0) pixels.origin = group.origin;
    all.push_back({pixels.coordinate > 0 ? pixels.coordinate : pixels.origin,
                   pixels.origin > 0 ? pixels.origin : pixels.coordinate});
  }
  return all;
}

}  // namespace voxmill::matching
