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
  std::string uuid;           ///< Of the file that holds the XML.
  std::string metadata_file;  ///< If set, the XML is only a pointer to this file.
  Index image_count = 0;
  std::string order;  ///< t, c and z, the slowest first.
  Shape shape = ones;
  std::array<Dimension, rank> dimensions;
  std::vector<std::string> channel_names;
  std::vector<std::uint32_t> channel_colours;  ///< 0xRRGGBB; 0 where none is stated.
  std::vector<OmePlanes> planes;
  bool one_file = true;  ///< False if an image was chosen, and the document's are in several files.
};

/// The first image, or the `chosen` one.
/// Entities that the document declares stay as they are written, and nothing is fetched.
OmeImage parse_ome_xml(std::string_view xml, std::optional<Index> chosen = {});

/// OME's name for the type; empty if it has none.
std::string_view ome_type_name(DType dtype);

/// The document for a file whose pages are the planes of `info` in C order.
std::string make_ome_xml(const Info& info, std::string_view name);

}  // namespace voxmill
