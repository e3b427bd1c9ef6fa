#pragma once

#include <string_view>
#include <utility>

#include "base/remark.h"
#include "voxmill/error.h"

namespace voxmill {

/// Why a call fails. A cause needs a code of its own only if a program has to tell it from others.
struct Cause {
  // NOLINTBEGIN(*-explicit-constructor): most errors give only their kind
  Cause(ErrorKind own_kind, std::string_view own_code = {}, std::string_view own_option = {})
      : kind(own_kind), code(own_code), option(own_option) {}
  /// For an error that repeats `error` with more words.
  Cause(const Error& error) : Cause(error.kind(), error.code(), error.option()) {}
  // NOLINTEND(*-explicit-constructor)

  ErrorKind kind;
  std::string_view code;
  std::string_view option;  ///< By default, the first that the message names.
};

[[noreturn]] void throw_formatted(const Cause& cause, fmt::string_view format,
                                  fmt::format_args args);

/// Throws an Error. Lower layers give the cause alone, and `naming` adds the file as it rises.
template <class... Args>
[[noreturn]] void fail(const Cause& cause, fmt::format_string<Args...> format, Args&&... args) {
  throw_formatted(cause, text_of_format(format), fmt::make_format_args(args...));
}

/// Rethrows `error` with "name: " before its message, unless that starts with the name already.
/// Only the handler that has caught `error` may call this.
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
