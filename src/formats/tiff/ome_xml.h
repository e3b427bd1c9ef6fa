#pragma once

#include "formats/stored_image.h"

namespace voxmill {

/// Also of any other description of a TIFF file.
inline constexpr Index most_xml_bytes = gibibyte;

/// A run of planes that are consecutive pages of one file.
struct OmePlanes {
  Shape first{};  ///< t, c and z of the first.
  Index page = 0;
  std::optional<Index> count;  ///< Not set: as many as there are.
  std::string file;            ///< Empty for the file that holds the XML.
  std::string uuid;
};

/// One image of an OME-XML document.
struct OmeImage {
  std::string name;
  std::string order;  ///< t, c and z, the slowest first.
  Shape shape = ones;
  std::array<Dimension, rank> dimensions;
  std::vector<std::string> channel_names;
  std::vector<std::uint32_t> channel_colours;  ///< 0xRRGGBB; 0 where none is stated.
  std::vector<OmePlanes> planes;
  /// Set if a Modulo annotation folds a further axis into t, c or z, as in "the axis 'tile' into
  /// z".
  std::string folded_axis;
};

/// Entities that the document declares stay as they are written, and nothing is fetched.
class OmeDocument {
 public:
  explicit OmeDocument(std::string_view xml);

  /// Of the file that holds the XML.
  std::string uuid() const;
  /// If not empty, the XML is only a pointer to this file.
  std::string metadata_file() const;
  Index image_count() const;
  /// Throws if there is no such image.
  OmeImage image(Index number) const;
  /// Where an image's planes are, whatever else it says.
  std::vector<OmePlanes> planes(Index number) const;

 private:
  struct Tree;
  std::shared_ptr<const Tree> tree_;
};

/// OME's name for the type; empty if it has none.
std::string_view ome_type_name(DType dtype);

/// The document for a file whose pages are the planes of `info` in C order.
std::string make_ome_xml(const Info& info, std::string_view name);

}  // namespace voxmill
