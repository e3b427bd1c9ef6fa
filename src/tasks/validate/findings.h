#pragma once

#include "base/error.h"
#include "voxmill/inspect.h"

namespace voxmill::validation {

/// Adds errors, warnings and advice to a Validation, under the key of one group or array.
class Findings {
 public:
  Findings(Validation& result, std::string key) : result_(&result), key_(std::move(key)) {}

  const std::string& key() const { return key_; }
  /// The findings of another group or array of the same validation.
  Findings at(std::string key) const { return {*result_, std::move(key)}; }
  std::size_t error_count() const { return result_->errors.size(); }

  template <class... Args>
  void error(std::string_view code, fmt::format_string<Args...> format, Args&&... args) const {
    add(result_->errors, make_note(code, format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void warn(std::string_view code, fmt::format_string<Args...> format, Args&&... args) const {
    add(result_->warnings, make_note(code, format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void advise(std::string_view code, fmt::format_string<Args...> format, Args&&... args) const {
    add(result_->advice, make_note(code, format, std::forward<Args>(args)...));
  }

  /// Calls `action`, and records a fault of the input that it throws as an error. Returns whether
  /// the action ended well.
  template <class Action>
  bool catch_faults(const Action& action) const {
    try {
      action();
      return true;
    } catch (const Error& fault) {
      if (!is_fault_of_input(fault)) throw;
      error(fault.code(), "{}", fault.what());
      return false;
    }
  }

 private:
  void add(std::vector<Validation::Remark>& list, Remark remark) const {
    list.push_back({key_, std::move(remark.text), std::move(remark.code)});
  }

  Validation* result_;
  std::string key_;
};

}  // namespace voxmill::validation
