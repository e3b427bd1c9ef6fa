#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include "voxmill/remark.h"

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
  Error(ErrorKind kind, const std::string& message) : Error(kind, {}, message, {}) {}
  Error(ErrorKind kind, std::string code, const std::string& message, std::string option);

  ErrorKind kind() const noexcept { return kind_; }
  /// A name for the cause that does not change with the wording. Most errors have their kind's.
  const std::string& code() const noexcept { return code_; }
  /// The option that the message points to; see `Remark`.
  const std::string& option() const noexcept { return option_; }

 private:
  ErrorKind kind_;
  std::string code_;
  std::string option_;
};

}  // namespace voxmill
