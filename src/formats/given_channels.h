#pragma once

#include "volume/info.h"

namespace voxmill {

/// Gives the channels the user's names and colours. Each list is empty, or has an entry for every
/// channel. An empty entry leaves what the channel has.
void set_given_channels(Info& info, const std::vector<std::string>& names,
                        const std::vector<std::string>& colours);

}  // namespace voxmill
