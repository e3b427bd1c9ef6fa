#include "formats/opened_volume.h"

#include "volume/state.h"

namespace voxmill {

Volume volume_of(Opened input, const Path& path, const OpenOptions& options) {
  auto origin = std::make_shared<Origin>(
      Origin{without_trailing_slash(path), std::move(input.stored.files),
             std::move(input.stored.notes), input.stored.zarr_folder, input.stored.quantiles,
             input.stored.image_folder, input.stored.image_name, options});
  return make_volume(std::move(input.volume), std::move(origin),
                     {call_with("open", options, path)});
}

}  // namespace voxmill
