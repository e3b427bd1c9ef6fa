#include "console.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>

#include "voxmill/error.h"

namespace voxmill::cli {

std::string one_line(const std::string& text) {
  std::string line;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const std::size_t length = std::countl_one(byte);
    const auto continues = [](char c) {
      return std::countl_one(static_cast<unsigned char>(c)) == 1;
    };
    if (length == 0) {
      line += byte < ' ' ? ' ' : text[at];
    } else if (byte >= 0xC2 && byte <= 0xF4 &&
               std::cmp_equal(std::ranges::count_if(text.substr(at, length), continues),
                              length - 1)) {
      line += text.substr(at, length);
      at += length - 1;
    } else {
      line += '?';
    }
  }
  return line;
}

void say(const std::string& text) {
  std::fputs(("voxmill: " + one_line(text) + "\n").c_str(), stderr);
}

void warn(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) say("warning: " + note);
}

void print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error(ErrorKind::io, "cannot write to standard output.");
  }
}

std::string format_bytes(double bytes) {
  constexpr std::array<const char*, 5> units{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1000 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit > 0 && bytes < 10 ? 1 : 0, units.at(unit));
}

std::string format_duration(double seconds) {
  if (seconds < 9.95) return fmt::format("{:.1f} s", seconds);
  const auto whole = std::llround(seconds);
  if (whole < 120) return fmt::format("{} s", whole);
  if (whole < 7200) return fmt::format("{} min", (whole + 30) / 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

void ProgressDisplay::update(const Progress& progress) {
  using std::chrono_literals::operator""ms;
  static const bool terminal = ::isatty(STDERR_FILENO) != 0;
  const Clock::time_point now = Clock::now();
  if (progress.task != task_ || progress.done < done_) {
    task_ = progress.task;
    start_ = shown_ = now;
  }
  done_ = progress.done;
  if (progress.done >= progress.total) clear();
  if (progress.done >= progress.total || now - shown_ < (terminal ? 200ms : 30000ms)) return;
  shown_ = now;

  const double elapsed = std::chrono::duration<double>(now - start_).count();
  const double share = static_cast<double>(progress.done) / static_cast<double>(progress.total);
  std::string figures = fmt::format("{:3.0f}%  {}/s", std::floor(100 * share),
                                    format_bytes(static_cast<double>(progress.done) / elapsed));
  if (share > 0) figures += fmt::format("  {} left", format_duration(elapsed / share - elapsed));
  if (!terminal) {
    say(task_ + " " + figures);
    return;
  }
  constexpr std::size_t width = 24;
  const std::string bar(static_cast<std::size_t>(share * width), '#');
  std::fputs(fmt::format("\r{} [{:-<{}}] {}\033[K", task_, bar, width, figures).c_str(), stderr);
  bar_visible_ = true;
}

void ProgressDisplay::clear() {
  if (bar_visible_) std::fputs("\r\033[K", stderr);
  bar_visible_ = false;
}

}  // namespace voxmill::cli
