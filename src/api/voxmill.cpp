#include "voxmill/voxmill.h"

#include "formats/opened_volume.h"
#include "volume/state.h"
#include "statistics/stored_quantiles.h"
#include "base/error.h"
#include "formats/open.h"
#include "pyramid/rebuild.h"

namespace voxmill {

std::string_view version() {
  return VOXMILL_VERSION;
}

Volume volume_of(Opened input, const Path& path, const OpenOptions& options) {
  auto origin = std::make_shared<Origin>(
      Origin{without_trailing_slash(path), std::move(input.stored.files),
             std::move(input.stored.notes), input.stored.zarr_folder, input.stored.quantiles,
             input.stored.image_folder, input.stored.image_name, options});
  return make_volume(std::move(input.volume), std::move(origin));
}

Volume open(const std::filesystem::path& path, const OpenOptions& options) {
  return volume_of(open_input(path, options), path, options);
}

Report build_pyramid(const std::filesystem::path& path, const PyramidOptions& options,
                     const RunOptions& run) {
  Context context(run);
  Report report = rebuild_pyramid(path, options, context);
  renew_stale_quantiles(path, options, run);
  return report;
}

std::int64_t parse_bytes(std::string_view text) {
  std::string number = to_lower(trim(text));
  if (number.ends_with("ib")) number.resize(number.size() - 2);
  if (number.ends_with('b')) number.pop_back();
  const std::size_t power = number.empty() ? 0 : std::string_view("kmgt").find(number.back()) + 1;
  if (power > 0) number.pop_back();
  const double bytes = to_real(trim(number)).value_or(0) * std::pow(1024.0, power);
  if (!(bytes >= 1 && bytes < 0x1p62)) {
    fail(ErrorKind::invalid_argument, "'{}' is not an amount of memory, such as 512M or 4G.", text);
  }
  return static_cast<std::int64_t>(bytes);
}

}  // namespace voxmill
