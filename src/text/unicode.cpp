#include "text/unicode.h"

#include <iconv.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace voxmill {
namespace {

/// Converts with iconv. The input has units of `unit` bytes, and an invalid one becomes `instead`.
std::string recode(std::string_view bytes, const char* from, std::size_t unit, const char* to,
                   std::string_view instead) {
  iconv_t converter = ::iconv_open(to, from);
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    fail(ErrorKind::unsupported, "this system cannot read text in {}.", from);
  std::string result(4 * bytes.size(), '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = result.data();
  std::size_t left = bytes.size();
  std::size_t room = result.size();
  while (::iconv(converter, &in, &left, &out, &room) == static_cast<std::size_t>(-1) &&
         left >= unit && room >= instead.size()) {
    out = std::ranges::copy(instead, out).out;
    room -= instead.size();
    in += unit;
    left -= unit;
  }
  ::iconv_close(converter);
  result.resize(result.size() - room);
  return result;
}

template <class Text>
bool is_ascii(const Text& text) {
  return std::ranges::all_of(
      text, [](auto c) { return static_cast<std::make_unsigned_t<decltype(c)>>(c) < 128; });
}

}  // namespace

std::u32string to_utf32(std::string_view utf8) {
  if (is_ascii(utf8)) return {utf8.begin(), utf8.end()};
  const std::string bytes = recode(utf8, "UTF-8", 1, "UTF-32LE", {"?\0\0\0", 4});
  std::u32string text(bytes.size() / 4, 0);
  std::memcpy(text.data(), bytes.data(), bytes.size());
  return text;
}

std::string to_utf8(std::u32string_view text) {
  if (is_ascii(text)) return {text.begin(), text.end()};
  return recode({reinterpret_cast<const char*>(text.data()), 4 * text.size()}, "UTF-32LE", 4,
                "UTF-8", "?");
}

std::string decode_text(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return recode(bytes, "UTF-16", 2, "UTF-8", "?");
  if (bytes.starts_with("\xEF\xBB\xBF")) return valid_utf8(bytes.substr(3));
  return is_ascii(bytes) || valid_utf8(bytes) == bytes ? std::string(bytes)
                                                       : recode(bytes, "CP1252", 1, "UTF-8", "?");
}

std::string xml_characters(std::string_view text) {
  std::u32string characters = to_utf32(valid_utf8(text));
  const auto is_barred = [](char32_t c) {
    return (c < ' ' && c != '\t' && c != '\n' && c != '\r') || c == 0xFFFE || c == 0xFFFF;
  };
  std::ranges::replace_if(characters, is_barred, U'?');
  return to_utf8(characters);
}

std::string plain_line(std::string_view text) {
  std::u32string characters = to_utf32(valid_utf8(text));
  std::ranges::replace_if(
      characters, [](char32_t c) { return c < ' ' || (c >= 0x7F && c < 0xA0); }, U' ');
  return to_utf8(characters);
}

}  // namespace voxmill
