#pragma once

#include <chrono>
#include <string>

#include "base/error.h"
#include "voxmill/options.h"

namespace voxmill::cli {

/// Makes text from a file safe to print: it then neither breaks a line nor steers the terminal.
std::string one_line(const std::string& text);

/// Prints one line on standard error, after "voxmill: ".
void say(const std::string& text);

/// Where the variable VOXMILL_CODES is set, these two end the line with "[code option]".
void say(const Error& error);
void tell(const Remark& remark);

/// Prints these remarks as warnings.
void warn(const std::vector<Remark>& remarks);

/// How the command names an option.
std::string word_as_flag(const Mention& mention);

/// Prints results on standard output. Throws if they cannot be written.
void print(const std::string& text);

/// Prints a description, after its notes as warnings.
void print(const Description& description, bool json);

/// Shows progress on standard error: a bar on a terminal, and in a log a line now and then.
class ProgressDisplay {
 public:
  ProgressDisplay() = default;
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { clear(); }

  void update(const Progress& progress);
  /// Takes the bar off the terminal, to make room for a line.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  std::string task_;
  std::int64_t done_ = 0;
  Clock::time_point start_;
  Clock::time_point shown_;
  bool bar_visible_ = false;
};

}  // namespace voxmill::cli
