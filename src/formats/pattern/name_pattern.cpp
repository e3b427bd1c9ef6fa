#include "formats/pattern/name_pattern.h"

#include <chrono>

#include "base/error.h"
#include "formats/ome_zarr/plate.h"

namespace voxmill {
namespace {

using PatternToken = NamePattern::Token;

constexpr std::array<std::string_view, 8> name_part_words{"t",    "c",   "z",      "field",
                                                          "well", "row", "column", ""};
constexpr std::size_t most_pattern_bytes = 1024;
constexpr std::size_t most_pattern_tokens = 64;
/// Dates with their times have 14 digits, or 17 with milliseconds.
constexpr std::size_t most_name_digits = 18;
constexpr std::size_t guid_length = 36;

template <class... Args>
[[noreturn]] void refuse_pattern(std::string_view pattern, fmt::format_string<Args...> format,
                                 Args&&... args) {
  fail({ErrorKind::invalid_argument, "bad_pattern", "pattern"}, "the pattern '{:.200}' {}", pattern,
       fmt::format(format, std::forward<Args>(args)...));
}

bool is_name_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_name_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::size_t leading_digits(std::string_view text) {
  return std::ranges::find_if_not(text, is_name_digit) - text.begin();
}

bool starts_with_guid(std::string_view text) {
  if (text.size() < guid_length || text[8] != '-') return false;
  for (std::size_t i = 0; i < guid_length; ++i) {
    const bool is_dash = i == 8 || i == 13 || i == 18 || i == 23;
    if (is_dash ? text[i] != '-' : std::isxdigit(static_cast<unsigned char>(text[i])) == 0)
      return false;
  }
  return true;
}

struct ClockTime {
  std::size_t length = 0;  ///< It is 0 if the text begins with no time.
  Index seconds = 0;
};

/// Reads a time as Incucyte writes it: "02d04h30m", or "2024y01m31d_12h30m".
ClockTime read_clock_time(std::string_view text) {
  constexpr std::string_view units = "ymdhms";
  std::array<int, units.size()> values{};
  std::size_t length = 0;
  std::size_t count = 0;
  for (std::size_t next = 0; next < units.size(); ++count) {
    const std::size_t at = length + (length > 0 && text.substr(length).starts_with('_') ? 1 : 0);
    const std::size_t digits = leading_digits(text.substr(at));
    if (digits == 0 || digits > 4 || at + digits == text.size()) break;
    // An m stands for months only after a year.
    const std::size_t unit =
        units.find(text[at + digits], count == 0 && text[digits] != 'y' ? 2 : next);
    if (unit == std::string_view::npos) break;
    values.at(unit) = static_cast<int>(to_integer(text.substr(at, digits)).value_or(0));
    length = at + digits + 1;
    next = unit + 1;
  }
  if (count < 2) return {};
  Index days = values[2];
  if (values[0] > 0) {
    const auto first = std::chrono::year(values[0]) / std::clamp(values[1], 1, 12) / 1;
    days += std::chrono::sys_days(first).time_since_epoch().count();
  }
  return {length, ((days * 24 + values[3]) * 60 + values[4]) * 60 + values[5]};
}

/// Finds the ways in which one name fits, and visits each token once at each position.
class NameMatcher {
 public:
  NameMatcher(const std::vector<PatternToken>& tokens, std::string_view name)
      : tokens_(tokens),
        name_(name),
        steps_(tokens.size() * (name.size() + 1)),
        values_(tokens.size()) {}

  /// Returns what each token stands for, or nothing if the name does not fit.
  std::optional<std::vector<std::string_view>> split() {
    if (!fits(0, 0)) return std::nullopt;
    std::vector<std::string_view> parts;
    for (std::size_t i = 0, at = 0; i < tokens_.size(); ++i) {
      const Step& step = step_at(i, at);
      parts.push_back(name_.substr(at, step.length));
      at = step.next;
    }
    return parts;
  }

 private:
  struct Step {
    bool is_tried = false;
    bool fits = false;
    std::uint32_t length = 0;
    std::uint32_t next = 0;
  };

  Step& step_at(std::size_t token, std::size_t at) {
    return steps_[token * (name_.size() + 1) + at];
  }

  bool fits(std::size_t token, std::size_t at) {
    if (token == tokens_.size()) return at == name_.size();
    Step& step = step_at(token, at);
    if (std::exchange(step.is_tried, true)) return step.fits;
    const NamePart part = tokens_[token].part;
    const bool is_value = part != NamePart::text && part != NamePart::any;
    for (const std::size_t length : lengths_of(token, at)) {
      std::size_t next = at + length;
      if (!fits(token + 1, next)) {
        if (!is_value || !starts_with_guid(name_.substr(next))) continue;
        next += guid_length;
        if (!fits(token + 1, next)) continue;
      }
      if (!step.fits)
        step = {true, true, static_cast<std::uint32_t>(length), static_cast<std::uint32_t>(next)};
      if (is_value && part != NamePart::c) require_one_value(token, name_.substr(at, length));
      if (part == NamePart::t) break;  // A time is not also the number that it begins with.
    }
    return step.fits;
  }

  void require_one_value(std::size_t token, std::string_view value) {
    std::string_view& known = values_[token];
    if (known.empty()) known = value;
    if (known == value) return;
    fail({ErrorKind::mismatch, "ambiguous_name", "pattern"},
         "{} fits the pattern in two ways: {{{}}} may be {} or {}. Spell out more of the name.",
         name_, name_part_words.at(static_cast<std::size_t>(tokens_[token].part)), known, value);
  }

  /// The lengths that a token can have at a position, the likeliest first.
  std::vector<std::size_t> lengths_of(std::size_t token, std::size_t at) const {
    const PatternToken& own = tokens_[token];
    std::string_view rest = name_.substr(at);
    if (own.part == NamePart::text) {
      const std::size_t dot = token + 1 == tokens_.size() ? own.text.rfind('.') : std::string::npos;
      const std::string_view text = own.text;
      const bool is_there =
          rest.starts_with(text.substr(0, dot)) &&
          (dot == std::string::npos || to_lower(rest.substr(dot)) == to_lower(text.substr(dot)));
      return is_there ? std::vector{text.size()} : std::vector<std::size_t>();
    }
    rest = rest.substr(0, rest.find('/'));
    std::vector<std::size_t> lengths;
    if (own.part == NamePart::any) {
      for (std::size_t length = rest.size() + 1; length-- > 0;) lengths.push_back(length);
      return lengths;
    }
    for (std::size_t i = 0; i < rest.size(); ++i) {
      if (starts_with_guid(rest.substr(i))) rest = rest.substr(0, i);
    }
    if (rest.empty() || begins_within_number(token, at)) return lengths;
    if (own.part == NamePart::c && own.width == 0) return lengths_of_channel(rest);
    if (own.part == NamePart::well) return lengths_of_well(rest);
    if (own.part == NamePart::row && is_name_letter(rest[0])) return lengths_of_row(rest);
    if (const auto time = read_clock_time(rest); own.part == NamePart::t && time.length > 0)
      lengths.push_back(time.length);
    const std::size_t digits = leading_digits(rest);
    const bool ends_at_text =
        token + 1 == tokens_.size() || tokens_[token + 1].part == NamePart::text;
    if (own.width > 0 && digits >= own.width) lengths.push_back(own.width);
    if (digits > own.width && digits <= most_name_digits && (own.width == 0 || ends_at_text))
      lengths.push_back(digits);
    return lengths;
  }

  /// Whether free text before the token would have to take the first digits of its number.
  bool begins_within_number(std::size_t token, std::size_t at) const {
    if (token == 0 || at == 0 || tokens_[token].width > 0) return false;
    const PatternToken& before = tokens_[token - 1];
    return (before.part == NamePart::any || (before.part == NamePart::c && before.width == 0)) &&
           is_name_digit(name_[at - 1]) && is_name_digit(name_[at]);
  }

  /// A channel is first tried as a number, then as whole words, and last as a part of a word.
  static std::vector<std::size_t> lengths_of_channel(std::string_view text) {
    std::vector<std::size_t> lengths;
    std::vector<std::size_t> within_words;
    const std::size_t digits = leading_digits(text);
    const auto is_in_word = [](char c) {
      return is_name_letter(c) || is_name_digit(c) || (c & 0x80) != 0;
    };
    for (std::size_t length = 1; length <= text.size(); ++length) {
      if (length == digits || length == text.size() || !is_in_word(text[length])) {
        lengths.push_back(length);
      } else if (!is_name_digit(text[length - 1]) || !is_name_digit(text[length])) {
        within_words.push_back(length);
      }
    }
    lengths.insert(lengths.end(), within_words.begin(), within_words.end());
    return lengths;
  }

  /// The largest plates have rows up to AV, so no other pair of letters is taken for a row.
  static std::vector<std::size_t> lengths_of_row(std::string_view text) {
    if (!is_name_letter(text[0])) return {};
    if (text.size() > 1 && to_lower(text.substr(0, 1)) == "a" && is_name_letter(text[1]) &&
        (text[0] == 'a') == (text[1] >= 'a'))
      return {2, 1};
    return {1};
  }

  /// InCell writes a well as "A - 01".
  static std::vector<std::size_t> lengths_of_well(std::string_view text) {
    for (std::size_t length : lengths_of_row(text)) {
      for (const std::string_view dash : {" - ", "-"}) {
        if (text.substr(length).starts_with(dash)) length += dash.size();
      }
      const std::size_t digits = leading_digits(text.substr(length));
      if (digits >= 1 && digits <= 3) return {length + digits};
    }
    return {};
  }

  const std::vector<PatternToken>& tokens_;
  std::string_view name_;
  std::vector<Step> steps_;
  std::vector<std::string_view> values_;
};

/// `inside` is what stands between the braces.
PatternToken parse_pattern_field(std::string_view inside, std::string_view pattern) {
  const std::size_t colon = std::min(inside.find(':'), inside.size());
  const std::string word = to_lower(trim(inside.substr(0, colon)));
  const auto* const known = std::ranges::find(name_part_words, word);
  if (known == name_part_words.end()) {
    refuse_pattern(pattern,
                   "has {{{:.40}}}, which is none of {{t}}, {{c}}, {{z}}, {{field}}, {{well}}, "
                   "{{row}}, {{column}} and {{}}.",
                   inside);
  }
  PatternToken token{static_cast<NamePart>(known - name_part_words.begin())};
  if (colon == inside.size()) return token;
  std::string_view width = inside.substr(colon + 1);
  if (width.ends_with('d')) width.remove_suffix(1);
  const Index digits = to_integer(width).value_or(0);
  if (digits < 1 || std::cmp_greater(digits, most_name_digits) || token.part == NamePart::any ||
      token.part == NamePart::well)
    refuse_pattern(pattern, "has {{{:.40}}}. Only a number takes a width, as in {{z:03}}.", inside);
  token.width = digits;
  return token;
}

/// Sets `value`, and returns false if an earlier part of the name has set it to another.
bool agree_on(std::optional<Index>& value, Index found) {
  return std::exchange(value, found).value_or(found) == found;
}

}  // namespace

NamePattern::NamePattern(std::string_view text) {
  if (text.size() > most_pattern_bytes)
    refuse_pattern(text, "is longer than {} characters.", most_pattern_bytes);
  std::string_view rest = text.substr(text.starts_with("./") ? 2 : 0);
  for (const std::string_view folder : split(rest, '/')) {
    if (folder.empty() || folder == "." || folder == "..")
      refuse_pattern(text, "must give the names of files within the folder, and not its own path.");
  }
  depth_ = static_cast<int>(std::ranges::count(rest, '/'));
  while (!rest.empty()) {
    const bool is_doubled = rest.starts_with("{{") || rest.starts_with("}}");
    if (rest[0] == '*') {
      tokens_.push_back({NamePart::any});
      rest.remove_prefix(1);
    } else if (is_doubled || (rest[0] != '{' && rest[0] != '}')) {
      if (tokens_.empty() || tokens_.back().part != NamePart::text) tokens_.emplace_back();
      tokens_.back().text += rest[0];
      rest.remove_prefix(is_doubled ? 2 : 1);
    } else {
      const std::size_t end = rest.find_first_of("{}", 1);
      if (rest[0] == '}' || end == std::string_view::npos || rest[end] != '}')
        refuse_pattern(text, "has a brace without its partner. Double one that is in the names.");
      tokens_.push_back(parse_pattern_field(rest.substr(1, end - 1), text));
      rest.remove_prefix(end + 1);
    }
  }
  check_parts(text);
}

void NamePattern::check_parts(std::string_view text) const {
  if (tokens_.size() > most_pattern_tokens)
    refuse_pattern(text, "has more than {} parts.", most_pattern_tokens);
  if (std::ranges::all_of(tokens_, [](const Token& token) { return token.part >= NamePart::any; }))
    refuse_pattern(text, "has none of {{t}}, {{c}}, {{z}}, {{field}} and {{well}}.");
  if (!has(NamePart::well) && has(NamePart::row) != has(NamePart::column))
    refuse_pattern(text, "needs both {{row}} and {{column}}, or else {{well}}.");
  const auto is_number = [](NamePart part) {
    return part == NamePart::t || part == NamePart::z || part == NamePart::field ||
           part == NamePart::column;
  };
  for (std::size_t i = 1; i < tokens_.size(); ++i) {
    const Token& before = tokens_[i - 1];
    if (is_number(before.part) && before.width == 0 && is_number(tokens_[i].part)) {
      refuse_pattern(text,
                     "has two numbers with nothing between them. Give the first its width, as in "
                     "{{{}:03}}.",
                     name_part_words.at(static_cast<std::size_t>(before.part)));
    }
  }
}

bool NamePattern::has(NamePart part) const {
  return std::ranges::count(tokens_, part, &Token::part) > 0;
}

std::optional<NamedPlace> NamePattern::match(std::string_view name) const {
  const auto parts = NameMatcher(tokens_, name).split();
  if (!parts) return std::nullopt;
  NamedPlace place;
  std::array<std::optional<Index>, name_part_words.size()> values;
  const auto value_of = [&](NamePart part) -> std::optional<Index>& {
    return values.at(static_cast<std::size_t>(part));
  };
  for (std::size_t i = 0; i < tokens_.size(); ++i) {
    const NamePart part = tokens_[i].part;
    const std::string_view text = (*parts)[i];
    if (part >= NamePart::any) continue;
    bool agrees = true;
    if (part == NamePart::c) {
      agrees = place.texts[axis_c].empty() || place.texts[axis_c] == text;
    } else if (part == NamePart::well) {
      const std::size_t letters = std::ranges::find_if_not(text, is_name_letter) - text.begin();
      const std::string_view digits = text.substr(text.find_first_of("0123456789"));
      agrees = agree_on(value_of(NamePart::row), row_number(text.substr(0, letters))) &&
               agree_on(value_of(NamePart::column), to_integer(digits).value_or(0));
    } else if (const auto number = to_integer(text)) {
      agrees = agree_on(value_of(part), *number);
    } else {
      place.is_clock_time = place.is_clock_time || part == NamePart::t;
      agrees = agree_on(value_of(part),
                        part == NamePart::t ? read_clock_time(text).seconds : row_number(text));
    }
    if (!agrees) return std::nullopt;
    if (part <= NamePart::z) place.texts.at(static_cast<std::size_t>(part)) = text;
  }
  for (const NamePart part : {NamePart::row, NamePart::column}) {
    const Index number = value_of(part).value_or(1);
    if (number < 1 || number > most_plate_lines) return std::nullopt;
  }
  place.row = value_of(NamePart::row).value_or(0);
  place.column = value_of(NamePart::column).value_or(0);
  place.field = value_of(NamePart::field).value_or(0);
  place.t = value_of(NamePart::t).value_or(0);
  place.z = value_of(NamePart::z).value_or(0);
  return place;
}

std::string NamePattern::with_texts(std::string_view name,
                                    const std::array<std::string, 3>& texts) const {
  const auto parts = NameMatcher(tokens_, name).split();
  std::string other;
  for (std::size_t i = 0; parts && i < tokens_.size(); ++i) {
    const auto axis = static_cast<std::size_t>(tokens_[i].part);
    other += axis < texts.size() ? std::string_view(texts.at(axis)) : (*parts)[i];
  }
  return other;
}

}  // namespace voxmill
