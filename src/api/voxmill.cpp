#include "voxmill/voxmill.h"

#include "formats/open.h"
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

}  // namespace voxmill
