#include "console.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>

#include "base/process/system.h"
#include "command.h"

namespace voxmill::cli {

namespace {

/// The length of the UTF-8 character at the start of `text`, or 0 if there is none.
std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t i) {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U;
  };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  const std::size_t length = std::countl_one(static_cast<unsigned char>(lead));
  bool valid = lead >= 0xC2 && lead <= 0xF4 &&
               byte(1) >= (lead == 0xE0   ? 0xA0
                           : lead == 0xF0 ? 0x90
                                          : 0) &&
               byte(1) <= (lead == 0xED   ? 0x9F
                           : lead == 0xF4 ? 0x8F
                                          : 0xFF);
  for (std::size_t i = 1; i < length; ++i) valid = valid && (byte(i) & 0xC0U) == 0x80;
  return valid ? length : 0;
}

/// With `instead(code)` for each control character, and "?" for each byte that is no character.
template <class Instead>
std::string without_controls(std::string_view text, const Instead& instead) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    const auto last = static_cast<unsigned char>(text[length == 2 ? 1 : 0]);
    if (length == 0) {
      result += '?';
    } else if (length == 1 ? last < ' ' || last == 0x7F : text[0] == '\xC2' && last < 0xA0) {
      result += instead(last);
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string code_tag(const std::string& code, const std::string& option) {
  if (environment("VOXMILL_CODES").empty()) return {};
  return fmt::format(" [{}{}{}]", code, option.empty() ? "" : " ", option);
}

}  // namespace

std::string one_line(const std::string& text) {
  return without_controls(text, [](unsigned /*code*/) { return ' '; });
}

void say(const std::string& text) {
  std::fputs(("voxmill: " + one_line(text) + "\n").c_str(), stderr);
}

void say(const Error& error) {
  say(error.what() + code_tag(error.code(), error.option()));
}

void tell(const Remark& remark) {
  say((remark.is_warning ? "warning: " : "note: ") + remark.text +
      code_tag(remark.code, remark.option));
}

void warn(const std::vector<Remark>& remarks) {
  for (Remark remark : remarks) {
    remark.is_warning = true;
    tell(remark);
  }
}

std::string word_as_flag(const Mention& mention) {
  std::string text = mention.command.empty() ? "" : fmt::format("voxmill {} ", mention.command);
  text += flag_of(mention.name);
  const std::string_view value = mention.value.value_or("");
  return value.empty() ? text : fmt::format("{} {}", text, value);
}

void print(const std::string& text) {
  // As JSON writes them, so that its strings keep their values.
  const std::string safe = without_controls(text, [](unsigned code) {
    return code == '\n' ? "\n" : code == '\t' ? "\t" : fmt::format("\\u{:04x}", code);
  });
  if (std::fwrite(safe.data(), 1, safe.size(), stdout) != safe.size() || std::fflush(stdout) != 0) {
    throw Error(ErrorKind::io, "cannot write to standard output.");
  }
}

void print(const Description& description, bool json) {
  warn(description.notes);
  print(json ? description.json : description.text);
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
