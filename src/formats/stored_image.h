#pragma once

#include <functional>

#include "base/file.h"
#include "formats/ome_zarr/image_statistics.h"
#include "formats/scan_record.h"
#include "volume/info.h"
#include "volume/source.h"

namespace voxmill {

/// What an input is opened for. A detector's frames must all have been written, and what the file
/// says of them is sought even if the user names the dataset.
enum class Purpose : std::uint8_t { volume, frames };

/// One dimension of a file.
struct Dimension {
  char letter = 0;  ///< One of "tczyx", or 0 if the file does not say.
  std::optional<double> scale;
  double translation = 0;
  std::string unit;
};

struct StoredLevel {
  std::string path;
  std::vector<Index> shape;
  std::vector<Dimension> dimensions;
};

/// What the reader of a format finds, with the dimensions in the order of the file. They are the
/// last of the source's five.
struct StoredImage {
  std::string
      format;  ///< For programs: "ome-zarr", "zarr", "tiff", "ome-tiff", "mrc", "hdf5", "edf".
  std::string details;  ///< For people: the version, the compression, the chunks.
  SourcePtr source;
  std::vector<Dimension> dimensions;
  std::vector<StoredLevel> levels;  ///< Empty if the format has none.
  bool label = false;
  std::string image_name;
  Path image_folder;  ///< Of an OME-Zarr image: its group.
  std::vector<std::string> channel_names;
  Json image_label;
  Json omero;
  Path zarr_folder;     ///< Whose attributes speak of these voxels, if there is one.
  Quantiles quantiles;  ///< As stored there.
  std::optional<std::vector<double>>
      angles;  ///< Set if the planes are projections; see Projections.
  std::optional<ScanRecord> scan;
  /// The exposure time of each frame in seconds, if files that hold no whole scan state them.
  FrameValues exposures;

  std::vector<Path> files;  ///< Files or folders that hold it, beside the path that was opened.
  std::vector<Remark> notes;
  /// Set if the dimensions are probably wrong: the refusal, unless the user has named the axes.
  std::optional<Remark> doubt;

  /// Set if the input holds several images, of which this is the first: the N of each in FILE::N.
  std::vector<Index> images;
  std::function<StoredImage(Index)> open_image;  ///< For one thread at a time.
};

/// Gives each dimension without a letter one that is free, the last dimension first: x, y, z, c, t.
/// So a plain stack is z, y, x.
void name_dimensions(std::vector<Dimension>& dimensions);

/// From the order of the file to t, c, z, y, x. Every dimension must have its letter.
Order canonical_order(const std::vector<Dimension>& dimensions);

/// The geometry of an array of `shape`, in the order t, c, z, y, x.
Info canonical_info(const std::vector<Dimension>& dimensions, const std::vector<Index>& shape);

}  // namespace voxmill
