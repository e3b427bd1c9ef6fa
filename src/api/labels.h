#pragma once

#include "api/state.h"
#include "pyramid/new_image.h"

namespace voxmill {

/// The label image `name` of the image that `volume` came from, moved as the volume has been.
Chain labels_of(const Volume::State& volume, const std::string& name);

/// Makes `labels` a label image of the image in `folder`, and `options` what that image demands.
LabelledImage fit_to_image(Chain& labels, WriteOptions& options, const Path& folder,
                           const Context& context);

}  // namespace voxmill
