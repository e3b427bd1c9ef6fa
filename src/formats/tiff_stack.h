#pragma once

#include "formats/stored_image.h"
#include "formats/tiff_file.h"

namespace voxmill {

/// A dimension that runs over pages.
struct PageDimension {
  Dimension dimension;
  Index size = 1;
};

/// Pages of one format, from one file or several, and how they make up a volume.
struct TiffStack {
  std::vector<Path> files;
  Path metadata_file;           ///< If the description is in a file of its own.
  std::vector<TiffPage> pages;  ///< In C order over `outer`.
  PageFormat format;
  Segments segments;  ///< The largest of any page.
  TiffTags tags;      ///< Of the first page.

  std::string flavour = "TIFF";
  std::vector<PageDimension> outer;
  Dimension z{'z'};  ///< What a single plane says of the stack that it is from.
  Dimension y{'y'};
  Dimension x{'x'};
  std::vector<std::string> channel_names;
  std::vector<std::uint32_t> channel_colours;  ///< 0xRRGGBB; 0 where none is stated.
  std::vector<std::string> notes;

  /// Adds a page of `other`. Throws if its format is another.
  void append(const TiffStack& other, TiffPage page, std::int32_t file);
};

/// The pages of one file from `first_page` on, as a plain stack. Of several OME images, those of
/// the first's format.
TiffStack scan_tiff(const Path& path, Index first_page = 0);

/// A file's stack, arranged as its description says.
TiffStack read_tiff_stack(const Path& path, std::optional<Index> chosen = {});

// Each convention for the description. They return false if it is not theirs.
bool apply_imagej(TiffStack& stack);
bool apply_shaped(TiffStack& stack);

/// The first or the `chosen` image of OME-XML, which came from `scanned`'s file if that is given.
TiffStack assemble_ome_tiff(std::string_view xml, const Path& xml_path, const TiffStack* scanned,
                            std::optional<Index> chosen);
bool is_ome_xml(std::string_view text);

/// Makes a stack of one page `count` pages that follow it directly, as ImageJ and tifffile store
/// large stacks. Throws if the file cannot hold them.
void require_pages(TiffStack& stack, Index count);

StoredImage to_image(TiffStack stack);

/// The voxels of a stack. `stride` is the step in pages of each dimension, and `sample_axis` the
/// one that runs over a pixel's samples first, or -1.
struct TiffAxes {
  Shape shape = ones;
  Shape stride{};
  int sample_axis = -1;
  int y_axis = axis_y;  ///< x is the next.
};
SourcePtr make_tiff_source(TiffStack stack, const TiffAxes& axes);

}  // namespace voxmill
