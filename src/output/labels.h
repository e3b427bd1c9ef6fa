#pragma once

#include "pyramid/new_image.h"
#include "volume/state.h"

namespace voxmill {

/// The label image `name` of the image that `volume` came from, moved as the volume has been.
Chain labels_of(const Volume::State& volume, const std::string& name);

/// The volume as it would be if its voxels had been known to be labels from the start: steps that
/// would mix them take the mode or the nearest. Throws if they were normalised.
Chain as_labels(const Chain& volume);

/// Makes `labels` a label image of the image in `folder`, and `options` what that image demands.
LabelledImage fit_to_image(Chain& labels, WriteOptions& options, const Path& folder,
                           const Context& context);

}  // namespace voxmill
