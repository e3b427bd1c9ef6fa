// Completes an output by running its parts' command once more, in their working directory.

#include <algorithm>
#include <array>

#include "command.h"
#include "voxmill/voxmill.h"

namespace voxmill::cli {
namespace {

using Words = std::vector<std::string>;

/// Takes out an option with its value.
void erase_option(Words& words, const std::string& name) {
  for (auto word = words.begin(); word != words.end();) {
    const bool with_value = *word == name && word + 1 != words.end();
    word = with_value || word->starts_with(name + "=")
               ? words.erase(word, word + (with_value ? 2 : 1))
               : word + 1;
  }
}

void finish(const std::string& output, const std::map<std::string, std::string>& own) {
  const std::optional<Part> parts = find_parts(output);
  if (!parts) {
    throw Error(ErrorKind::not_found,
                output + ": no run with --part has left it unfinished." +
                    (std::filesystem::exists(output) ? " It may be complete already." : ""));
  }
  constexpr std::array<std::string_view, 4> resumable{"convert", "flatfield", "pyramid", "match"};
  if (parts->command.size() < 2 || std::ranges::count(resumable, parts->command[1]) == 0) {
    const std::string count = std::to_string(parts->count);
    throw Error(ErrorKind::mismatch,
                output +
                    ": a program wrote its parts, and must complete it: in Python, with part=(" +
                    count + ", " + count + ").");
  }
  const std::string place = place_of(output);
  // If that folder is gone, the command may still do with absolute paths.
  std::error_code ignored;
  std::filesystem::current_path(parts->command[0], ignored);
  Words words(parts->command.begin() + 1, parts->command.end());
  erase_option(words, "--part");
  for (const auto& [name, value] : own) {
    if (value.empty()) std::erase(words, name);
    erase_option(words, name);
    words.insert(words.begin() + 1,
                 value.empty() ? name : std::string(name).append("=").append(value));
  }
  run_command({words, parts, place});
}

}  // namespace

Command finish_command() {
  struct Values {
    std::string output;
    std::map<std::string, std::string> own;
  };
  const auto values = std::make_shared<Values>();
  Command command{
      "finish", "Complete an output after all its runs with --part, or name those that are missing",
      "voxmill finish out.ome.zarr"};
  command.add_positional("OUT", "What the parts wrote to", values->output);
  const auto passed_on = [&own = values->own](const char* name, const char* placeholder) {
    return Argument{name, placeholder, "Default: as the parts had it",
                    [&own, name](const std::string& text) { own[name] = text; }};
  };
  command.add("Running",
              {passed_on("--memory", "SIZE"), passed_on("--threads", "N"),
               passed_on("--device", "D"), passed_on("--profile", ""), passed_on("--quiet", "")});
  command.run = [values] { finish(values->output, values->own); };
  return command;
}

}  // namespace voxmill::cli
