// The only file that knows CLI11.

#include "command.h"

#include <CLI/CLI.hpp>

#include "voxmill/voxmill.h"

namespace voxmill::cli {
namespace {

void declare(CLI::App& app, const Argument& argument) {
  const auto take = [&argument](const std::string& value) {
    try {
      argument.take(value);
    } catch (const Error& error) {
      throw Error(error.kind(), argument.name + ": " + error.what());
    }
  };
  const bool named = argument.name.starts_with('-');
  if (named && argument.placeholder.empty()) {
    app.add_flag_callback(
           argument.name, [take] { take(""); }, argument.help)
        ->group(argument.group);
    return;
  }
  CLI::Option* const option =
      app.add_option_function<std::string>(argument.name, take, argument.help);
  option->type_name(argument.placeholder);
  if (argument.repeats) option->trigger_on_parse();
  if (named) {
    option->group(argument.group);
  } else {
    option->required();
  }
}

}  // namespace

void Command::add(const std::string& group, std::vector<Argument> more) {
  for (Argument& argument : more) {
    argument.group = group;
    arguments.push_back(std::move(argument));
  }
}

void Command::add_positional(std::string label, std::string help, std::string& value) {
  arguments.push_back(
      {std::move(label), "", std::move(help), [&value](const std::string& text) { value = text; }});
}

const Command* parse_command_line(const std::vector<Command>& commands, int argc, char** argv) {
  CLI::App app("Takes huge scientific volumes from raw files to results, under a memory cap.",
               "voxmill");
  app.set_version_flag("--version", "voxmill " + std::string(version()));
  app.require_subcommand(0, 1);
  std::string names;
  for (const Command& command : commands) {
    CLI::App* const sub = app.add_subcommand(command.name, command.summary);
    sub->footer("Example: " + command.example);
    for (const Argument& argument : command.arguments) declare(*sub, argument);
    names += (names.empty() ? "" : ", ") + command.name;
  }
  const auto chosen = [&]() -> const Command* {
    for (const Command& command : commands) {
      if (app.got_subcommand(command.name)) return &command;
    }
    return nullptr;
  };
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    if (const Command* const command = chosen()) {
      throw Error(ErrorKind::invalid_argument,
                  std::string(error.what()) + ". See voxmill " + command->name + " --help.");
    }
  }
  if (const Command* const command = chosen()) return command;
  throw Error(
      ErrorKind::invalid_argument,
      (argc > 1 ? "'" + std::string(argv[1]) + "' is not a command" : "a command is needed") +
          ". Choose from " + names + ", or see voxmill --help.");
}

}  // namespace voxmill::cli
