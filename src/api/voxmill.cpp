#include "voxmill/voxmill.h"

#include "base/error.h"
#include "formats/open.h"
#include "formats/opened_volume.h"
#include "output/convert.h"
#include "pyramid/rebuild.h"
#include "statistics/stored_quantiles.h"
#include "volume/state.h"

namespace voxmill {

std::string_view version() {
  return VOXMILL_VERSION;
}

Volume open(const std::filesystem::path& path, const OpenOptions& options) {
  return volume_of(open_input(path, options), path, options);
}

Report build_pyramid(const std::filesystem::path& path, const PyramidOptions& options,
                     const RunOptions& run) {
  Context context(keeping_recipe(run, {.output = call_with("build_pyramid", options, path)}));
  Report report = rebuild_pyramid(path, options, context);
  renew_stale_quantiles(path, options, run);
  return report;
}

Report convert(const std::filesystem::path& input, const std::filesystem::path& output,
               const WriteOptions& layout, const ConvertOptions& options, const RunOptions& run) {
  return run_conversion({.input = input,
                         .output = output,
                         .opening = options.input,
                         .layout = layout,
                         .own_steps = options.steps},
                        run);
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
