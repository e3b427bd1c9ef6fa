#pragma once

#include "formats/stored_image.h"
#include "volume/sink.h"
#include "voxmill/options.h"

// A format is a folder that defines a `Format`, and a line in table.cpp.

namespace voxmill {

/// What a format is asked to open.
struct OpenRequest {
  Path path;
  const OpenOptions& options;
  Purpose purpose = Purpose::volume;
  std::string dataset;         ///< The NAME of FILE::NAME.
  std::optional<Index> image;  ///< The N of FILE::N.
};

/// What a format is asked to write.
struct SinkRequest {
  Path path;  ///< Where the file is made. It gets its final name once it is complete.
  const Info& info;
  std::string name;                 ///< The final name, without its folder and its endings.
  std::string ending;               ///< The last of those endings, such as ".mrcs".
  bool are_line_integrals = false;  ///< Whether the recipe has taken the logarithm of the voxels.
};

/// How a format is written. A format that is not written has no endings here.
struct FormatWriter {
  std::string_view name;
  /// The endings that choose this format, between spaces. Messages suggest the first.
  std::string_view endings;
  /// Whether a file or folder is of this kind, so that `overwrite` may replace it.
  bool (*may_replace)(const Path& existing) = nullptr;
  /// Returns the smallest type of the format that holds every value of a type, if there is one.
  std::optional<DType> (*dtype_for)(DType) = nullptr;
  /// Makes the sink, and tells in `notes` what the format cannot keep. OME-Zarr and OME-TIFF have
  /// no single sink, but one for each level.
  SinkPtr (*make_sink)(const SinkRequest&, std::vector<Remark>& notes) = nullptr;
  bool keeps_angles = false;  ///< Whether a single file holds the angles of projections.
  bool is_archive = false;    ///< Whether the output is made as a folder, and then zipped.
};

/// What may follow the two colons in FILE::PART.
enum class InnerName : std::uint8_t { none, dataset, image_number };

/// A format that voxmill reads or writes. One with no function to open it is refused by name.
struct Format {
  std::string_view name;
  /// The endings of its files, between spaces. They pick its files out of a folder, and they name
  /// a refused format where the content does not.
  std::string_view endings;

  /// A file is of this format if it begins with `signature`, or if `recognises` says so. That
  /// function gets the first kibibyte of the file.
  std::string_view signature;
  bool (*recognises)(const Path& file, std::string_view start) = nullptr;

  StoredImage (*open_file)(const OpenRequest&) = nullptr;
  /// Opens those files of a folder or a pattern that are of this format, as one image.
  StoredImage (*open_series)(const std::vector<Path>& files, const OpenRequest&) = nullptr;
  /// Opens a folder, an archive or a URL. It returns nothing if the path is not of this format.
  std::optional<StoredImage> (*open_tree)(const OpenRequest&) = nullptr;

  InnerName inner_name = InnerName::none;
  /// Returns false if a quick look shows that a file holds one image. Null means that all do.
  bool (*may_hold_several_images)(const Path& file) = nullptr;

  FormatWriter writer;

  bool is_read() const { return open_file != nullptr || open_tree != nullptr; }
};

inline constexpr std::string_view export_advice =
    "Convert it to OME-TIFF first, as with Bio-Formats' bfconvert.";

/// Throws the error for a format that the engine knows and leaves to the outside readers. They also
/// get a file for which a format throws an error with the code "variant_not_read".
[[noreturn]] void refuse_format(std::string_view name);

/// Whether a file belongs to a series of this format, by its ending or else by its content. A
/// damaged file must not drop out of its series unnoticed.
bool is_file_of(const Format& format, const Path& file);

}  // namespace voxmill
