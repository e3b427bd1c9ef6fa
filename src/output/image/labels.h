#pragma once

#include "pyramid/new_image.h"
#include "volume/state.h"

namespace voxmill {

/// Opens the labels `name` of the image that `volume` came from, and crops and resamples them as
/// the volume has been.
Chain labels_of(const Volume::State& volume, const std::string& name);

/// Places `labels` on the image in `folder`, and returns what they must take over from it. Throws
/// if they do not fit, or if `options` ask for other levels or another version.
LabelledImage fit_to_image(Chain& labels, const WriteOptions& options, const Path& folder,
                           const Context& context);

}  // namespace voxmill
