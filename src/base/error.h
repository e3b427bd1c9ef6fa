#pragma once

#include <string_view>
#include <utility>

#include "base/text.h"
#include "voxmill/error.h"

namespace voxmill {

/// Throws an Error. Lower layers give the cause alone, and `naming` adds the file as it rises.
template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

/// Rethrows `error` with "name: " before its message, unless that starts with the name already.
[[noreturn]] void rethrow_naming(std::string_view name, const Error& error);

/// Calls `action`, and puts `name` before the message of any Error from it.
template <class Action>
auto naming(std::string_view name, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    rethrow_naming(name, error);
  }
}

/// Whether the error is one input's own, so that work on others can go on.
bool is_fault_of_input(const Error& error);

/// Throws for the system's error number `code`: "path: cannot <action>: <reason>".
[[noreturn]] void fail_system(std::string_view path, std::string_view action, int code);

}  // namespace voxmill
