#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "voxmill/options.h"

namespace voxmill::cli {

using Text = const std::string&;

/// A positional argument, an option with a value, or a flag.
struct Argument {
  std::string name;         ///< "IN", or "--levels".
  std::string placeholder;  ///< For an option's value. Empty for a flag.
  std::string help;
  /// Takes the value; a flag's is empty. May throw an Error of kind invalid_argument.
  std::function<void(const std::string&)> take;
  std::string group = "Options";
  bool repeats = false;  ///< Whether it may be given several times.
};

/// For a string, or a path.
template <class T>
auto store_in(T& value) {
  return [&value](Text text) { value = text; };
}

inline auto set(bool& value) {
  return [&value](Text /*empty*/) { value = true; };
}

struct Command {
  std::string name;  ///< "info", or within a family "tracks info".
  std::string summary;
  std::string example;
  std::vector<Argument> arguments;
  std::function<void()> run;

  /// Adds arguments under a heading of the help.
  void add(const std::string& group, std::vector<Argument> more);
  void add_positional(std::string label, std::string help, std::string& value);
};

/// Hands the command line's values to one command, and returns that. Null if help or the version
/// was asked for, and has been printed. Bad usage throws an Error of kind invalid_argument.
const Command* parse_command_line(const std::vector<Command>& commands, int argc,
                                  const char* const* argv);

struct Invocation {
  std::vector<std::string> words;  ///< After the program's name.
  std::optional<Part> finishing;   ///< Set if they are those of parts, which are to be completed.
  std::string output;              ///< Which that is to be of; see place_of.
};

/// Of the command that runs.
const Invocation& invocation();
void run_command(Invocation given);

/// The same text for all names of one file.
std::string place_of(const std::string& path);

Command info_command();
Command convert_command();
Command pyramid_command();
Command validate_command();
Command preview_command();
Command stats_command();
Command flatfield_command();
Command template_command();
Command match_command();
Command refine_command();
Command pick_command();
Command finish_command();
Command devices_command();
std::vector<Command> tracks_commands();

}  // namespace voxmill::cli
