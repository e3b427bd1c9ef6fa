#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#define VOXMILL_API __attribute__((visibility("default")))

namespace voxmill {

enum class ErrorKind : std::uint8_t {
  invalid_argument,  ///< An option that is wrong whatever the data.
  mismatch,          ///< An option that does not suit this data.
  not_found,
  exists,
  corrupt,      ///< An input that breaks the rules of its format.
  unsupported,  ///< A valid input that voxmill cannot handle.
  io,
  memory,  ///< The budget is too small, or the system has no more.
  interrupted,
};

/// The one exception that voxmill throws. Its message names the file, the cause and the way out.
class VOXMILL_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace voxmill
