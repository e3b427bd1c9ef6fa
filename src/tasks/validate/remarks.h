#pragma once

#include "base/error.h"
#include "voxmill/inspect.h"

namespace voxmill::validation {

/// Files remarks under the key of one group or array.
class Remarks {
 public:
  Remarks(Validation& result, std::string key) : result_(&result), key_(std::move(key)) {}

  const std::string& key() const { return key_; }
  Remarks at(std::string key) const { return {*result_, std::move(key)}; }
  std::size_t error_count() const { return result_->errors.size(); }

  template <class... Args>
  void error(fmt::format_string<Args...> format, Args&&... args) const {
    result_->errors.push_back({key_, fmt::format(format, std::forward<Args>(args)...)});
  }
  template <class... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) const {
    result_->warnings.push_back({key_, fmt::format(format, std::forward<Args>(args)...)});
  }
  template <class... Args>
  void advise(fmt::format_string<Args...> format, Args&&... args) const {
    result_->advice.push_back({key_, fmt::format(format, std::forward<Args>(args)...)});
  }

  /// Files a fault of the input as an error, and returns whether there was none.
  template <class Action>
  bool attempt(const Action& action) const {
    try {
      action();
      return true;
    } catch (const Error& fault) {
      if (!is_fault_of_input(fault)) throw;
      error("{}", fault.what());
      return false;
    }
  }

 private:
  Validation* result_;
  std::string key_;
};

}  // namespace voxmill::validation
