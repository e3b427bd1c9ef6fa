#pragma once

#include "formats/stored_image.h"

namespace voxmill {

/// This limit holds for any other description of a TIFF file too.
inline constexpr Index most_xml_bytes = gibibyte;

/// A run of planes that are consecutive pages of one file.
struct OmePlanes {
  Shape first{};  ///< The t, c and z of the first plane.
  Index page = 0;
  std::optional<Index> count;  ///< Without a count, the run has all the remaining pages.
  std::string file;            ///< The name is empty for the file that holds the XML.
  std::string uuid;
};

/// One image of an OME-XML document.
struct OmeImage {
  std::string name;
  std::string order;  ///< The letters t, c and z, the slowest first.
  Shape shape = ones;
  std::array<Dimension, rank> dimensions;
  std::vector<Channel> channels;
  std::string acquired;  ///< See Info.
  std::vector<OmePlanes> planes;
  /// Set if a Modulo annotation folds a further axis into t, c or z, as in "the axis 'tile' into
  /// z".
  std::string folded_axis;
};

/// A parsed OME-XML document. Entities that it declares stay as they are written, and nothing is
/// fetched.
class OmeDocument {
 public:
  explicit OmeDocument(std::string_view xml);

  /// Returns the UUID of the file that holds the XML.
  std::string uuid() const;
  /// Returns the file that has the real XML, if this document only points to it.
  std::string metadata_file() const;
  Index image_count() const;
  /// Throws if there is no such image.
  OmeImage image(Index number) const;
  /// Returns where an image's planes are, without checking the rest of its description.
  std::vector<OmePlanes> planes(Index number) const;

 private:
  struct Tree;
  std::shared_ptr<const Tree> tree_;
};

}  // namespace voxmill
