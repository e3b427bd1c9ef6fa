#pragma once

#include "formats/tiff/ome_xml.h"
#include "formats/tiff/stack.h"

// OME-XML has five axes, and folds further ones into t, c or z with a Modulo annotation. These
// functions take them out again: wavelengths and lifetimes become channels, and tiles, angles and
// phases become images. One such image is called a part.

namespace voxmill {

class Unfolding {
 public:
  /// With `as_stored` nothing is unfolded.
  Unfolding(const OmeDocument& document, Index image, bool as_stored);

  Index part_count() const { return product(parts_); }
  /// Returns the t, c and z at which a part's first plane is stored.
  Shape first_plane(Index part) const { return Box::of(parts_).position(part); }
  /// Returns how far apart the times of a part are stored.
  Index time_stride() const { return folded_[axis_t].size; }

  /// Turns the stack of all the planes of `image` into that of one part.
  void keep_part(TiffStack& stack, const OmeImage& image, Index part) const;

 private:
  std::vector<Channel> unfolded_channels(const std::vector<Channel>& stored, const Box& channels,
                                         const Shape& first) const;

  FoldedAxes folded_;
  Shape parts_ = ones;  ///< How many parts are folded into each axis.
  /// Why the annotation cannot be followed, if it cannot.
  std::string misfit_;
  bool leaves_folded_ = false;
};

}  // namespace voxmill
