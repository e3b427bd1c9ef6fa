#include "text/saved_text.h"

#include "base/error.h"
#include "text/unicode.h"

namespace voxmill {

std::string read_text(const Path& path, Index most_bytes, std::string_view advice) {
  if (is_folder(path)) fail(ErrorKind::mismatch, "this is a folder, and a text file is needed.");
  const File file = File::open(path);
  if (file.size() > most_bytes)
    fail({ErrorKind::unsupported, "text_too_large"},
         "it has {}, and at most {} of text is read. {}", format_bytes(file.size()),
         format_bytes(most_bytes), advice);
  // The start is checked first, so that a volume given by mistake is not read to its end.
  const std::string start = decode_text(file.read_start(256));
  if (start.starts_with("PK\3\4"))
    fail({ErrorKind::unsupported, "not_text"},
         "this is a workbook or an archive. Save the table as CSV.");
  if (start.find('\0') != std::string::npos)
    fail({ErrorKind::unsupported, "not_text"}, "this is not a text file. {}", advice);
  return decode_text(file.read_start(most_bytes));
}

std::string read_saved_text(const Path& path) {
  std::string text =
      read_text(path, gibibyte, "Is it a volume? Save a list or a table as text in UTF-8.");
  std::size_t size = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_return = text[i] == '\r';
    if (!is_return || text[i + 1] != '\n') text[size++] = is_return ? '\n' : text[i];
  }
  text.resize(size);
  if (text.ends_with('\x1a')) text.pop_back();  // DOS marks the end of a file with this
  return text;
}

std::string with_plain_signs(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return std::string(text);
  constexpr std::u32string_view dashes = U"\u2010\u2011\u2012\u2013\u2014\u2015\u2212\uFE58\uFE63";
  constexpr std::u32string_view spaces = U"\u00A0\u2007\u2009\u200B\u202F\u3000\uFEFF";
  std::u32string letters = to_utf32(text);
  for (char32_t& letter : letters) {
    if (letter >= U'\uFF01' && letter <= U'\uFF5E') letter -= U'\uFF01' - U'!';
    if (dashes.find(letter) != std::u32string_view::npos) letter = U'-';
    if (spaces.find(letter) != std::u32string_view::npos) letter = U' ';
  }
  return to_utf8(letters);
}

Row words_of(std::string_view line) {
  Row words;
  for (line = trim(line); !line.empty() && line[0] != '#';) {
    const bool quoted = line[0] == '"' || line[0] == '\'';
    const std::size_t end =
        std::min(quoted ? line.find(line[0], 1) : line.find_first_of(" \t"), line.size());
    words.emplace_back(line.substr(0, end).substr(quoted ? 1 : 0));
    line = trim(line.substr(std::min(end + 1, line.size())));
  }
  return words;
}

}  // namespace voxmill
