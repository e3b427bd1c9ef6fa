// libdeflate cannot stream, so this file alone uses zlib.

#include "codec/gzip_file.h"

#include <zlib.h>

#include <map>
#include <mutex>
#include <new>

#include "base/error.h"
#include "base/process/per_process.h"

namespace voxmill {
namespace {

/// A place in the stream, from which decompression can go on.
struct Cursor {
  z_stream stream{};
  Index file_offset = 0;
  Index position = 0;
  bool between_members = false;

  Cursor(Index start, bool bare) : file_offset(start) {
    if (inflateInit2(&stream, bare ? -MAX_WBITS : MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  }
  Cursor(const Cursor& other)
      : file_offset(other.file_offset),
        position(other.position),
        between_members(other.between_members) {
    if (inflateCopy(&stream, const_cast<z_stream*>(&other.stream)) != Z_OK) throw std::bad_alloc();
    stream.avail_in = 0;
  }
  Cursor& operator=(const Cursor&) = delete;
  ~Cursor() { inflateEnd(&stream); }
};

class Inflation {
 public:
  Inflation(std::shared_ptr<const File> file, std::optional<Range> bare, Index first, Index spacing)
      : file_(std::move(file)),
        size_(bare ? bare->end : file_->size()),
        first_(first),
        spacing_(spacing) {
    checkpoints_[0] = std::make_unique<Cursor>(bare ? bare->begin : 0, bare.has_value());
  }

  void read(Index offset, Bytes out, bool to_end) {
    const std::scoped_lock lock(mutex_);
    // The cursor is taken out of the state, so that an error leaves none behind that is half
    // advanced.
    std::unique_ptr<Cursor> cursor = std::move(cursor_);
    const Cursor& checkpoint = *std::prev(checkpoints_.upper_bound(offset))->second;
    if (!cursor || cursor->position > offset || cursor->position < checkpoint.position) {
      cursor = std::make_unique<Cursor>(checkpoint);
    }
    const Index end = offset + std::ssize(out);
    while (cursor->position < end) {
      const Index at = cursor->position;
      const Index next = at < first_ ? first_ : first_ + round_up(at - first_ + 1, spacing_);
      const Bytes into = at < offset ? Bytes(skipped_) : out.subspan(at - offset);
      const Index count =
          std::min({std::ssize(into), next - at, (at < offset ? offset : end) - at});
      if (!advance(*cursor, into.first(count))) {
        fail(ErrorKind::corrupt, "{}: the file is truncated: it unpacks to {} bytes and needs {}.",
             file_->name(), cursor->position, end);
      }
      if (cursor->position == next && !checkpoints_.contains(next)) {
        checkpoints_[next] = std::make_unique<Cursor>(*cursor);
      }
    }
    while (to_end) to_end = advance(*cursor, skipped_);
    cursor_ = std::move(cursor);
  }

 private:
  /// Decompresses some bytes into `out`. Returns false at the regular end of the file.
  bool advance(Cursor& cursor, Bytes out) {
    z_stream& stream = cursor.stream;
    if (stream.avail_in == 0) {
      const Index count = std::min(std::ssize(input_), size_ - cursor.file_offset);
      file_->read(cursor.file_offset, Bytes(input_).first(count));
      stream.next_in = reinterpret_cast<Bytef*>(input_.data());
      stream.avail_in = static_cast<uInt>(count);
    }
    if (cursor.between_members) {
      if (stream.avail_in == 0 || *stream.next_in != 0x1F) return false;
      inflateReset(&stream);
    }
    stream.next_out = reinterpret_cast<Bytef*>(out.data());
    stream.avail_out = static_cast<uInt>(std::min(std::ssize(out), gibibyte));
    const uInt had = stream.avail_in;
    const uInt room = stream.avail_out;
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      fail(ErrorKind::corrupt, "{}: the compressed data is truncated or corrupt ({}).",
           file_->name(), stream.msg != nullptr ? stream.msg : "it ends early");
    }
    cursor.file_offset += had - stream.avail_in;
    cursor.position += room - stream.avail_out;
    cursor.between_members = status == Z_STREAM_END;
    return true;
  }

  std::shared_ptr<const File> file_;
  Index size_;
  Index first_;
  Index spacing_;
  std::mutex mutex_;
  std::map<Index, std::unique_ptr<Cursor>> checkpoints_;
  std::unique_ptr<Cursor> cursor_;
  std::array<std::byte, 64 * kibibyte> input_{};
  std::array<std::byte, 64 * kibibyte> skipped_{};
};

}  // namespace

/// A forked child begins again from the file's start, as another thread may have been reading.
struct GzipFile::State {
  State(std::shared_ptr<const File> file, std::optional<Range> bare, Index first, Index spacing)
      : file(std::move(file)), bare(bare), first(first), spacing(spacing) {}

  std::shared_ptr<const File> file;
  std::optional<Range> bare;
  Index first;
  Index spacing;
  PerProcess<Inflation> inflation;
};

GzipFile::GzipFile(const Path& path, Index first, Index spacing)
    : state_(std::make_unique<State>(std::make_shared<File>(File::open(path)), std::nullopt, first,
                                     spacing)) {}

GzipFile::GzipFile(std::shared_ptr<const File> file, Range deflated, Index spacing)
    : state_(std::make_unique<State>(std::move(file), deflated, spacing, spacing)) {}

GzipFile::~GzipFile() = default;

void GzipFile::read(Index offset, Bytes out, bool to_end) const {
  state_->inflation.get(state_->file, state_->bare, state_->first, state_->spacing)
      .read(offset, out, to_end);
}

}  // namespace voxmill
