#include "formats/tiff/writing/directory.h"

#include <cmath>

#include "base/bytes.h"

namespace voxmill {
namespace {

// These are TIFF's numbers for the types of values.
constexpr std::uint16_t type_text = 2;
constexpr std::uint16_t type_short = 3;
constexpr std::uint16_t type_long = 4;
constexpr std::uint16_t type_fraction = 5;
constexpr std::uint16_t type_directory = 13;
constexpr std::uint16_t type_long8 = 16;
constexpr std::uint16_t type_directory8 = 18;

constexpr double most_in_fraction = 0xFFFFFFFF;

std::string low_bytes(Index value, int count) {
  return std::string(text_of(std::as_bytes(std::span(&value, 1)).first(count)));
}

}  // namespace

void TiffTail::append(std::string_view bytes) {
  waiting_ += bytes;
  if (std::ssize(waiting_) >= piece_bytes) flush();
}

void TiffTail::flush() {
  file_.write(written_, bytes_of(waiting_));
  written_ = end();
  waiting_.clear();
}

void TiffDirectory::set_short(TiffTag tag, Index value, Index count) {
  Entry& entry = entries_[tag] = {type_short, count, ""};
  for (Index i = 0; i < count; ++i) entry.bytes += low_bytes(value, 2);
}

void TiffDirectory::set_long(TiffTag tag, Index value) {
  entries_[tag] = {type_long, 1, low_bytes(value, 4)};
}

void TiffDirectory::set_words(TiffTag tag, std::span<const Index> values) {
  Entry& entry = entries_[tag] = {word_ == 8 ? type_long8 : type_long, std::ssize(values), ""};
  if (tag == TiffTag::sub_directories) entry.type = word_ == 8 ? type_directory8 : type_directory;
  entry.bytes.reserve(values.size() * word_);
  for (const Index value : values) entry.bytes += low_bytes(value, word_);
}

void TiffDirectory::set_fraction(TiffTag tag, double value) {
  // Each is a numerator and a denominator: the last two convergents of the continued fraction.
  std::array<double, 2> before{0, 1};
  std::array<double, 2> best{1, 0};
  for (double rest = value; std::abs(best[0] - value * best[1]) > 1e-14 * best[0];) {
    const double whole = std::floor(rest);
    const std::array next{whole * best[0] + before[0], whole * best[1] + before[1]};
    if (!(next[0] <= most_in_fraction && next[1] <= most_in_fraction)) break;
    before = std::exchange(best, next);
    rest = 1 / (rest - whole);
  }
  entries_[tag] = {
      type_fraction, 1,
      low_bytes(static_cast<Index>(best[0]), 4) + low_bytes(static_cast<Index>(best[1]), 4)};
}

void TiffDirectory::set_text(TiffTag tag, std::string_view text) {
  entries_[tag] = {type_text, std::ssize(text) + 1, std::string(text) + '\0'};
}

void TiffDirectory::set_stored_text(TiffTag tag, Range bytes) {
  entries_[tag] = {type_text, bytes.size(), low_bytes(bytes.begin, word_)};
}

Index TiffDirectory::append_to(TiffTail& tail, bool has_next) const {
  tail.align();
  const Index start = tail.end();
  std::string table = low_bytes(std::ssize(entries_), word_ == 8 ? 8 : 2);
  Index free =
      round_up(start + std::ssize(table) + std::ssize(entries_) * (4 + 2 * word_) + word_, 8);
  for (const auto& [tag, entry] : entries_) {
    table += low_bytes(static_cast<Index>(tag), 2) + low_bytes(entry.type, 2) +
             low_bytes(entry.count, word_);
    if (std::ssize(entry.bytes) <= word_) {
      table += entry.bytes + std::string(word_ - entry.bytes.size(), '\0');
    } else {
      table += low_bytes(free, word_);
      free += round_up(std::ssize(entry.bytes), 8);
    }
  }
  tail.append(table + low_bytes(has_next ? free : 0, word_));
  for (const auto& [tag, entry] : entries_) {
    if (std::ssize(entry.bytes) <= word_) continue;
    tail.align();
    tail.append(entry.bytes);
  }
  return start;
}

bool fits_tiff_fraction(double value) {
  return value < most_in_fraction && value > 2 / most_in_fraction;
}

std::string tiff_header(bool is_big, Index directory) {
  return is_big ? std::string("II+\0\x08\0\0\0", 8) + low_bytes(directory, 8)
                : std::string("II*\0", 4) + low_bytes(directory, 4);
}

}  // namespace voxmill
