#include "console.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "base/process/system.h"
#include "command.h"

namespace voxmill::cli {

namespace {

/// Replaces each control character by `instead(code)`, and each byte that is not UTF-8 by "?".
template <class Instead>
std::string without_controls(std::string_view raw, const Instead& instead) {
  const std::string text = valid_utf8(raw);
  std::string result;
  result.reserve(text.size());  // a histogram may be so long that growing would break the cap
  for (std::size_t i = 0; i < text.size(); ++i) {
    // The controls from U+0080 to U+009F take two bytes, of which the second is the code.
    const bool is_wide = text[i] == '\xC2' && static_cast<unsigned char>(text[i + 1]) < 0xA0;
    const auto code = static_cast<unsigned char>(text[is_wide ? ++i : i]);
    if (is_wide || code < ' ' || code == 0x7F) {
      result += instead(code);
    } else {
      result += text[i];
    }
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
  text += flag_of(mention.name == "projection" ? "max" : mention.name);
  const std::string_view value = mention.value.value_or("");
  return value.empty() ? text : fmt::format("{} {}", text, value);
}

void print(const std::string& text) {
  // Controls are escaped as JSON does it, so that the strings in JSON keep their values.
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
  std::string figures =
      fmt::format("{:3.0f}%  {}/s", std::floor(100 * share),
                  format_bytes(std::llround(static_cast<double>(progress.done) / elapsed)));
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
