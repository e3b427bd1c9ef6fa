#include "formats/tiff/chain.h"

#include "base/bytes.h"
#include "base/error.h"
#include "formats/tiff/ome_xml.h"

namespace voxmill {
namespace {

/// This is libtiff's own limit.
constexpr Index most_tags = 4096;
/// Tags may share their values, which libtiff then reads again for each. Beyond the file's size
/// they may take this much, and so much more for each page.
constexpr Index most_shared_bytes = 32 * mebibyte;
constexpr Index most_shared_bytes_per_page = 64 * kibibyte;

constexpr Index least_file_bytes = 16;
constexpr Index short_type = 3;
constexpr Index description_tag = 270;
constexpr Index first_private_tag = 32768;
constexpr std::array<Index, 19> type_sizes{0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8};

class ChainWalker {
 public:
  explicit ChainWalker(const File& file) : file_(file), size_(file.size()) {
    if (size_ < least_file_bytes) return;
    big_endian_ = number(0, 1) == 'M';
    word_ = number(2, 2) == 43 ? 8 : 4;
  }

  Index find_short(Index directory, Index tag) {
    const Range range = entries(directory);
    for (Index at = range.begin; at < range.end; at += entry_bytes()) {
      if (number(at, 2) == tag && number(at + 2, 2) == short_type) return number(at + 4 + word_, 2);
    }
    return 0;
  }

  std::vector<TiffEntry> run() {
    if (size_ < least_file_bytes) return {};
    // A circular chain leads back to the mark, which moves on each time that the count has doubled.
    Index mark = 0;
    Index pages = 0;
    for (Index at = number(word_, word_); at != 0; at = read_directory(at, pages)) {
      if (at == mark) fail(ErrorKind::corrupt, "the file is corrupt: its pages run in a circle.");
      if (++pages > most_tiff_pages) {
        fail(ErrorKind::unsupported, "it has more pages than the limit of {}. Split the file.",
             most_tiff_pages);
      }
      if ((pages & (pages - 1)) == 0) mark = at;
    }
    return std::move(private_tags_);
  }

 private:
  /// Reads an unsigned number. It is capped far beyond any file's size, so that sums of a few
  /// cannot overflow.
  Index number(Index at, Index bytes) {
    if (at < start_ || at + bytes > start_ + held_) {
      start_ = at;
      held_ = std::min(std::ssize(window_), size_ - at);
      file_.read(at, Bytes(window_).first(held_));
    }
    const std::byte* const from = &window_[at - start_];
    if (bytes == 1) return std::to_integer<Index>(*from);
    if (bytes == 2) return load<std::uint16_t>(from, big_endian_);
    if (bytes == 4) return load<std::uint32_t>(from, big_endian_);
    return static_cast<Index>(
        std::min(load<std::uint64_t>(from, big_endian_), std::uint64_t{1} << 56U));
  }

  Index entry_bytes() const { return 4 + 2 * word_; }

  /// Returns the range of bytes that holds a directory's tags. It is empty if the directory is
  /// damaged.
  Range entries(Index directory) {
    const Index first = directory + (word_ == 8 ? 8 : 2);
    if (first > size_) return {};
    const Index tags = number(directory, first - directory);
    if (tags > most_tags || first + tags * entry_bytes() > size_) return {};
    return {first, first + tags * entry_bytes()};
  }

  /// Checks a directory's tags, and returns the offset of the next directory, or 0.
  Index read_directory(Index directory, Index page) {
    const auto [first, link] = entries(directory);
    if (first == link) return 0;
    if (link + word_ > size_)
      fail(ErrorKind::corrupt, "the file is truncated: it ends within the tags of page {}.", page);
    allowed_ += most_shared_bytes_per_page;
    for (Index at = first; at < link; at += entry_bytes()) read_tag(at, page);
    return number(link, word_);
  }

  void read_tag(Index at, Index page) {
    const Index tag = number(at, 2);
    const Index type = number(at + 2, 2);
    const Index bytes =
        (type < std::ssize(type_sizes) ? type_sizes[type] : 0) * number(at + 4, word_);
    if (page == 1 && tag >= first_private_tag) {
      const Index value = at + 4 + word_;
      private_tags_.push_back({static_cast<int>(tag), static_cast<int>(type), number(at + 4, word_),
                               bytes <= word_ ? value : number(value, word_)});
    }
    if (bytes <= word_) return;
    if (tag == description_tag && bytes > most_xml_bytes) {
      fail(ErrorKind::unsupported, "its description has {}, and the limit is {}.",
           format_bytes(bytes), format_bytes(most_xml_bytes));
    }
    taken_ += std::clamp<Index>(size_ - number(at + 4 + word_, word_), 0, bytes);
    if (taken_ > size_ + allowed_) {
      fail(ErrorKind::corrupt,
           "the file is corrupt: its tags name the same bytes over and over, past the limit of {} "
           "and {} for each page.",
           format_bytes(most_shared_bytes), format_bytes(most_shared_bytes_per_page));
    }
  }

  const File& file_;
  Index size_;
  bool big_endian_ = false;
  Index word_ = 4;  ///< The width of counts and offsets.
  Index taken_ = 0;
  Index allowed_ = most_shared_bytes;
  std::array<std::byte, 4 * kibibyte> window_{};
  Index start_ = 0;
  Index held_ = 0;
  std::vector<TiffEntry> private_tags_;
};

}  // namespace

std::vector<TiffEntry> check_tiff_chain(const File& file) {
  return naming(file.name(), [&] { return ChainWalker(file).run(); });
}

int read_short_tag(const File& file, Index directory, int tag) {
  return static_cast<int>(ChainWalker(file).find_short(directory, tag));
}

}  // namespace voxmill
