#include "base/remark.h"

#include <algorithm>

namespace voxmill {
namespace {

/// Stands for a backtick of the format string while the arguments go in. Unicode reserves this
/// code point for such uses within a program.
constexpr std::string_view option_mark = "\uFDD0";

std::string word_as_field(const Mention& mention) {
  std::string text = fmt::format("{}{}{}", mention.command,
                                 mention.command.empty() ? "" : " with .", mention.name);
  if (mention.command.empty()) text.insert(0, ".");
  const std::string_view value = mention.value.value_or("true");
  return value.empty() ? text : fmt::format("{} = {}", text, value);
}

std::string (*current_wording)(const Mention&) = word_as_field;

Mention parse_mention(std::string_view text) {
  Mention mention;
  if (const std::size_t equals = text.find('='); equals != std::string_view::npos) {
    mention.value = text.substr(equals + 1);
    text = text.substr(0, equals);
  }
  const std::size_t space = text.rfind(' ');
  if (space != std::string_view::npos) mention.command = text.substr(0, space);
  mention.name = text.substr(space + 1);
  return mention;
}

}  // namespace

void set_wording(std::string (*wording)(const Mention&)) {
  current_wording = wording;
}

Remark format_remark(std::string_view code, fmt::string_view format, fmt::format_args args) {
  const std::vector<std::string_view> pieces = split({format.data(), format.size()}, '`');
  const std::string marked = fmt::vformat(fmt::to_string(fmt::join(pieces, option_mark)), args);
  Remark remark;
  remark.code = code;
  std::string_view rest = marked;
  for (std::size_t i = 1; i < pieces.size(); ++i) {
    const std::string_view piece = rest.substr(0, rest.find(option_mark));
    const bool is_option = i % 2 == 0;
    remark.text += is_option ? current_wording(parse_mention(piece)) : std::string(piece);
    if (is_option && remark.option.empty()) remark.option = piece;
    rest.remove_prefix(std::min(rest.size(), piece.size() + option_mark.size()));
  }
  remark.text += rest;
  return remark;
}

Remark about(std::string_view name, Remark remark) {
  remark.text = fmt::format("{}: {}", name, remark.text);
  return remark;
}

}  // namespace voxmill
