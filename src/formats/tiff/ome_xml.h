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

/// A further axis that a Modulo annotation folds into t, c or z. It runs faster than that axis.
struct FoldedAxis {
  Index size = 1;
  std::string type;                 ///< Such as "tile", "angle", "phase" or "lambda".
  std::vector<std::string> labels;  ///< Without labels, the values are start, start + step, ...
  double start = 0;
  double step = 1;
  std::string unit;

  /// Whether its values become channels. Those of other types become images.
  bool makes_channels() const { return type == "lambda" || type == "lifetime"; }
  std::string label(Index i) const;
};

/// There is one for each of t, c and z. It has the size 1 where nothing is folded.
using FoldedAxes = std::array<FoldedAxis, 3>;

/// One image of an OME-XML document.
struct OmeImage {
  std::string name;
  std::string order;  ///< The letters t, c and z, the slowest first.
  Shape shape = ones;
  std::array<Dimension, rank> dimensions;
  std::vector<Channel> channels;
  std::string acquired;  ///< See Info.
  std::vector<OmePlanes> planes;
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
  /// Throws if the document has no image. The positions are those of the plane at `first`, and the
  /// time step is that to the plane `time_stride` further along t.
  OmeImage image(Index number, const Shape& first = {}, Index time_stride = 1) const;
  FoldedAxes folded_axes(Index number) const;
  /// Returns the lengths that an image states, in which further axes are folded.
  Shape shape(Index number) const;
  /// Returns where an image's planes are, without checking the rest of its description.
  std::vector<OmePlanes> planes(Index number) const;

 private:
  struct Tree;
  std::shared_ptr<const Tree> tree_;
};

}  // namespace voxmill
