#pragma once

#include <atomic>

#include "formats/tiff/writing/directory.h"
#include "formats/tiff/writing/storage.h"

namespace voxmill {

/// An image with its levels, which differ only along y and x.
struct TiffImage {
  std::vector<Info> levels;  ///< The finest comes first.
  std::string method;        ///< How each level is made from the one before.
};

/// One OME-TIFF file that is being written by many threads, which libtiff would not allow.
///
/// The file is a header, the voxels, the OME-XML and the directories. Raw planes lie in their
/// order. Other strips and tiles are appended as they come, so only their places are kept in
/// memory. The thread that brings the last voxel completes the file.
class NewTiffFile {
 public:
  /// The first page gets `page_name`, unless that is empty.
  NewTiffFile(std::unique_ptr<Upload> file, std::vector<TiffImage> images, TiffStorage storage,
              bool is_big, std::string page_name);

  /// The most memory that such a file holds.
  static Index held_bytes(std::span<const TiffImage> images, const TiffStorage& storage);
  /// The most bytes that such a file can have, but for the names in its OME-XML.
  static Index size_bound(std::span<const TiffImage> images, const TiffStorage& storage);

  /// Takes whole strips or tiles, or any box of raw planes. Returns whether the file is complete.
  bool write(std::size_t image, std::size_t level, const View& voxels, Worker& worker);

 private:
  /// Where the strips or tiles of a level lie, in C order.
  struct Places {
    Box cells;
    std::vector<Index> offsets;
    std::vector<Index> sizes;
  };

  void complete();
  TiffDirectory describe_page(std::size_t image, std::size_t level, Index plane) const;

  std::unique_ptr<Upload> file_;
  std::vector<TiffImage> images_;
  TiffStorage storage_;
  bool is_big_;
  std::string page_name_;
  std::vector<std::vector<Places>> places_;  ///< By image and level.
  std::atomic<Index> end_;
  std::atomic<Index> voxels_left_ = 0;
};

}  // namespace voxmill
