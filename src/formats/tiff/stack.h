#pragma once

#include <functional>

#include "formats/format.h"
#include "formats/tiff/file.h"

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
  std::vector<Remark> notes;
  std::optional<Remark> doubt;  ///< See StoredImage.
  std::string folded_axis;      ///< See OmeImage.
  std::string name;
  bool gathered = false;         ///< Whether its metadata has chosen the files, and no pattern.
  bool goes_on_in_time = false;  ///< Whether the next file of a series has the next times.

  /// Set if the file holds several images, of which this is the first: their numbers.
  std::vector<Index> images;
  std::function<TiffStack(Index)> open_image;

  /// Adds a page of `other`. Throws if its format is another.
  void append(const TiffStack& other, TiffPage page, std::int32_t file);
};

/// The pages of one file from `first_page` on, as a plain stack. Of several OME images, and of a
/// slide, those of the first's format.
TiffStack scan_tiff(const Path& path, Index first_page = 0);

/// A file's stack, arranged as its description says. If it is the first of a folder or a pattern,
/// `series` has all their files.
TiffStack read_tiff_stack(const Path& path, std::optional<Index> chosen = {},
                          std::span<const Path> series = {});

/// Makes `stack` the first of `count` images that `open` gives.
void offer_images(TiffStack& stack, Index count, std::function<TiffStack(Index)> open);

/// Throws if `planes`, of which only `held` were written, are too many to keep a note of each.
void check_missing_planes(Index held, Index planes);

/// Boxes that cover the missing ones among `pages`, which are in C order over `shape`.
std::vector<Box> find_missing_pages(const std::vector<TiffPage>& pages, const Shape& shape);

// Each convention for the description. They return false if it is not theirs.
bool apply_imagej(TiffStack& stack);
bool apply_shaped(TiffStack& stack);

/// The `chosen` image of a file's OME-XML, or else those that the file or its `series` holds.
TiffStack assemble_ome_tiff(TiffStack scanned, std::optional<Index> chosen,
                            std::span<const Path> series);
bool is_ome_xml(std::string_view text);

/// Makes a stack of one page `count` pages that follow it directly, as ImageJ and tifffile store
/// large stacks. Throws if the file cannot hold them.
void require_pages(TiffStack& stack, Index count);

StoredImage to_image(TiffStack stack);

/// Whether the first bytes of a file are those of TIFF or BigTIFF.
bool has_tiff_signature(std::string_view start);

/// Returns false if the first page rules that out. It costs much less than opening the file.
bool may_hold_several_images(const Path& path);

StoredImage open_tiff_series(const std::vector<Path>& files, const OpenRequest& request);
StoredImage open_ome_companion(const OpenRequest& request);

/// The voxels of a stack. `stride` is the step in pages of each dimension, and `sample_axis` the
/// one that runs over a pixel's samples first, or -1.
struct TiffAxes {
  Shape shape = ones;
  Shape stride{};
  int sample_axis = -1;
  int y_axis = axis_y;  ///< x is the next.
  std::vector<Gap> gaps;
};
SourcePtr make_tiff_source(TiffStack stack, const TiffAxes& axes);

}  // namespace voxmill
