#pragma once

#include <chrono>
#include <string>

#include "voxmill/options.h"

namespace voxmill::cli {

/// Text from files must neither break a line nor steer the terminal, and need not be UTF-8.
std::string one_line(const std::string& text);

/// One line on standard error, after "voxmill: ".
void say(const std::string& text);

void warn(const std::vector<std::string>& notes);

/// Results, on standard output. Throws if they cannot be written.
void print(const std::string& text);

/// Warns of its notes, and prints it.
void print(const Description& description, bool json);

/// "1 pick", "3 picks".
std::string counted(std::size_t count, std::string_view noun);
std::string format_bytes(double bytes);
std::string format_duration(double seconds);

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
