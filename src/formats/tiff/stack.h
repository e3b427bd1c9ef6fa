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
  Path metadata_file;           ///< The file that holds the description, if that is a separate one.
  std::vector<TiffPage> pages;  ///< The pages are in C order over `outer`.
  PageFormat format;
  Segments segments;  ///< The largest strips or tiles of any page.
  TiffTags tags;      ///< The tags of the first page.

  std::string dialect_name = "TIFF";
  bool may_have_levels = false;  ///< Whether the SubIFDs of its pages are coarser levels.
  std::vector<PageDimension> outer;
  Dimension t{'t'};  ///< The time step that a single time point states for its movie.
  Dimension z{'z'};  ///< The spacing that a single plane states for the stack that it is from.
  Dimension y{'y'};
  Dimension x{'x'};
  std::vector<Channel> channels;
  std::string acquired;  ///< See Info.
  std::vector<Remark> notes;
  std::optional<Remark> doubt;  ///< See StoredImage.
  /// Set if a Modulo annotation cannot be followed, as in "the axis 'tile' into z, whose ...".
  std::string folded_axis;
  std::string name;
  bool files_from_metadata = false;  ///< Whether the metadata chose the files, and not a pattern.
  bool continues_in_time = false;    ///< Whether the next file of a series has the next times.

  /// If the file holds several images, this is the first, and these are the numbers of all.
  std::vector<Index> images;
  std::function<TiffStack(Index)> open_image;

  /// Adds a page of `other`. Throws if its format differs.
  void append(const TiffStack& other, TiffPage page, std::int32_t file);
};

/// Scans the pages of one file from `first_page` on, as a plain stack. If the file holds several
/// OME images, only the pages with the format of the first are kept.
TiffStack scan_tiff(const Path& path, Index first_page = 0);

/// Reads a file's stack, arranged as its description says. If the file is the first of a folder or
/// a pattern, `series` has all the files. With `as_stored`, the axes that OME-XML folds into others
/// stay there.
TiffStack read_tiff_stack(const Path& path, std::optional<Index> chosen = {},
                          std::span<const Path> series = {}, bool as_stored = false);

/// Makes `stack` the first of `count` images that `open` gives.
void set_images(TiffStack& stack, Index count, std::function<TiffStack(Index)> open);

/// Throws if an image describes too many `planes` to keep a record of each, given that only `held`
/// of them were written.
void check_missing_planes(Index held, Index planes);

/// Returns boxes that cover the missing ones among `pages`, which are in C order over `shape`.
std::vector<Box> find_missing_pages(const std::vector<TiffPage>& pages, const Shape& shape);

// Each of these applies one convention for the description, or returns false if the file does not
// follow it.
bool apply_imagej(TiffStack& stack);
bool apply_shaped(TiffStack& stack);

/// Assembles the `chosen` image of a file's OME-XML, or else the images that the file or its
/// `series` holds.
TiffStack assemble_ome_tiff(TiffStack scanned, std::optional<Index> chosen,
                            std::span<const Path> series, bool as_stored);
bool is_ome_xml(std::string_view text);

/// Extends a stack of one page to `count` planes that follow it directly, as ImageJ and tifffile
/// store large stacks. Throws if the file is too short for them.
void require_pages(TiffStack& stack, Index count);

/// The rows and columns of a level of a pyramid.
struct TiffLevel {
  PageDimension y;
  PageDimension x;
};

/// Turns the stack into its level `level`, or throws if it has no such. Returns all its levels, or
/// none if it has only one.
std::vector<TiffLevel> choose_level(TiffStack& stack, int level);

StoredImage to_image(TiffStack stack, int level);

/// Whether the first bytes of a file are those of TIFF or BigTIFF.
bool has_tiff_signature(std::string_view start);

/// Returns false if the first page rules that out. It costs much less than opening the file.
bool may_hold_several_images(const Path& path);

StoredImage open_tiff_series(const std::vector<Path>& files, const OpenRequest& request);
StoredImage open_ome_companion(const OpenRequest& request);

/// How the dimensions of a stack map to its pages. `stride` is each dimension's step in pages.
/// `sample_axis` is the dimension that runs over a pixel's samples first, or -1.
struct TiffAxes {
  Shape shape = ones;
  Shape stride{};
  int sample_axis = -1;
  int y_axis = axis_y;  ///< The x axis is the one after this.
  std::vector<Gap> gaps;
};
SourcePtr make_tiff_source(TiffStack stack, const TiffAxes& axes);

}  // namespace voxmill
