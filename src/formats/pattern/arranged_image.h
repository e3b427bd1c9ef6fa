#pragma once

#include "engine/context.h"
#include "formats/open.h"
#include "formats/pattern/arrangement.h"

namespace voxmill {

/// Opens the files of one image, and checks that they are alike. The option `axes` names the axes
/// of each file. Several threads may call this at once, and errors name the image.
Opened open_arranged_image(const Arrangement& arrangement, Index image, const OpenOptions& options);

/// What the files' headers tell of all images of an arrangement.
struct ArrangementSurvey {
  std::vector<Index> sizes;       ///< In bytes; 0 for an image that is odd or cannot be opened.
  std::vector<Index> incomplete;  ///< The images that lack planes.
  /// The error's message for each image of a plate whose planes are not like those of most.
  std::map<Index, std::string> odd;
};

/// Opens all images on the context's threads.
ArrangementSurvey survey_images(const Arrangement& arrangement, const OpenOptions& options,
                                Context& context);

/// Opens the image of a folder that `part` names, or else the first, with a warning if there are
/// more.
StoredImage open_by_pattern(const Path& folder, std::string_view part, const OpenOptions& options);

}  // namespace voxmill
