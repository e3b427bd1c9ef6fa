#include "base/error.h"

#include <array>
#include <cerrno>
#include <system_error>

namespace voxmill {

Error::Error(ErrorKind kind, std::string code, const std::string& message, std::string option)
    : std::runtime_error(message), kind_(kind), code_(std::move(code)), option_(std::move(option)) {
  constexpr std::array names{"invalid_argument", "mismatch", "not_found", "exists",     "corrupt",
                             "unsupported",      "io",       "memory",    "interrupted"};
  if (code_.empty()) code_ = names.at(static_cast<std::size_t>(kind));
}

void throw_formatted(const Cause& cause, fmt::string_view format, fmt::format_args args) {
  const Remark said = format_remark(cause.code, format, args);
  throw Error(cause.kind, said.code, said.text,
              cause.option.empty() ? said.option : std::string(cause.option));
}

void rethrow_naming(std::string_view name, const Error& error) {
  // Such a URL may hold a secret.
  if (name.find("://") != std::string_view::npos && error.kind() == ErrorKind::invalid_argument &&
      name.find_first_of("@?#") != std::string_view::npos)
    name = {};
  const std::string_view message = error.what();
  const bool named = message.starts_with(name) && message.size() > name.size() &&
                     (message[name.size()] == ':' || message[name.size()] == '/');
  if (named || name.empty() || error.kind() == ErrorKind::interrupted) throw;
  fail(error, "{}: {}", name, message);
}

bool is_fault_of_input(const Error& error) {
  const ErrorKind kind = error.kind();
  return kind == ErrorKind::corrupt || kind == ErrorKind::not_found ||
         kind == ErrorKind::unsupported || kind == ErrorKind::mismatch;
}

void fail_system(std::string_view path, std::string_view action, int code) {
  const ErrorKind kind = code == ENOENT ? ErrorKind::not_found : ErrorKind::io;
  fail(kind, "{}: cannot {}: {}.", path, action, std::generic_category().message(code));
}

}  // namespace voxmill
