#include <fmt/format.h>

#include <map>

#include "console.h"
#include "run_flags.h"
#include "tasks/validate/parameters.h"

namespace voxmill::cli {
namespace {

/// A plate repeats a finding for each of its images, so one that occurs over 3 times gets one line.
std::string as_lines(std::string_view kind, const std::vector<Validation::Remark>& remarks) {
  std::map<std::string, int> counts;
  for (const Validation::Remark& remark : remarks) ++counts[remark.message];
  std::string text;
  for (const auto& [path, message, code] : remarks) {
    const int count =
        counts[message] > 3 ? std::exchange(counts[message], 0) : std::min(counts[message], 1);
    if (count == 0) continue;
    const std::string more = count > 1 ? fmt::format(" and {} more", count - 1) : "";
    const std::string place =
        path.empty() && count == 1 ? "" : fmt::format("{}{}: ", path.empty() ? "." : path, more);
    text += one_line(fmt::format("{}: {}{}", kind, place, message)) + "\n";
  }
  return text;
}

}  // namespace

Command validate_command() {
  struct Values {
    std::string path;
    ValidateOptions options;
    bool json = false;
    RunFlags running;
  };
  const auto values = std::make_shared<Values>();
  Command command{"validate",
                  "Check OME-Zarr against the specification, and its levels against one another",
                  "voxmill validate plate.ome.zarr --deep"};
  command.add_positional(
      "PATH", "OME-Zarr image, plate, well or series to check, or a JSON file of its attributes",
      values->path);
  command.add(parameters_of(values->options));
  command.add("Options", {{"--json", "", "Print the findings as JSON", set(values->json)}});
  values->running.add_to(command);
  command.run = [values] {
    Validation found;
    values->running.watch(
        [&](const RunOptions& run) { found = validate(values->path, values->options, run); });
    print(values->json ? found.json()
                       : as_lines("error", found.errors) + as_lines("warning", found.warnings) +
                             as_lines("advice", found.advice));
    if (!found.errors.empty()) {
      const Validation::Remark& first = found.errors[0];
      throw Error(ErrorKind::corrupt,
                  fmt::format("{}: it is not valid. {}{}{}{}", values->path,
                              found.errors.size() > 1
                                  ? fmt::format("The first of {} errors: ", found.errors.size())
                                  : "The error: ",
                              first.path, first.path.empty() ? "" : ": ", first.message));
    }
    if (!values->json) {
      const std::size_t count = found.warnings.size();
      print(count == 0 ? "valid\n" : "valid, with " + counted(count, "warning") + "\n");
    }
  };
  return command;
}

}  // namespace voxmill::cli
