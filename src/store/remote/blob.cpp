#include "store/remote/blob.h"

#include <unistd.h>

#include <cstring>
#include <mutex>

#include "base/error.h"
#include "base/json/large.h"
#include "base/process/system.h"
#include "base/process/waiting.h"

namespace voxmill {
namespace {

/// Whether a Content-Encoding names a compression. S3 repeats whatever was put there, such as
/// "utf-8".
bool is_compression(std::string_view codings) {
  constexpr std::array<std::string_view, 7> known{"gzip", "x-gzip",   "deflate",   "br",
                                                  "zstd", "compress", "x-compress"};
  return std::ranges::any_of(split(codings, ','), [&](std::string_view coding) {
    return std::ranges::count(known, to_lower(trim(coding))) > 0;
  });
}

std::string version_of(const http::Response& response) {
  const std::string tag = response.header("etag");
  return tag.empty() ? response.header("last-modified") : tag;
}

/// `range` is in HTTP's notation, and covers at most `size` bytes.
http::Response ask_for_range(const RemoteStore& store, std::string_view key,
                             const std::string& range, Index size) {
  // A server may answer with all of a small object.
  return store.ask(key, {.headers = {"Range: bytes=" + range}, .limit = size + 64 * kibibyte});
}

/// Interprets the answer to a request for a range. If the server ignores the range and sends the
/// whole object, the start of that is kept.
std::optional<RemotePiece> piece_of(const RemoteStore& store, std::string_view key,
                                    http::Response response, Index size) {
  if (store.means_absent(key, response)) return std::nullopt;
  const std::string version = version_of(response);
  if (response.status == 416) return RemotePiece{.version = version};
  if (response.status != 200 && response.status != 206) store.refuse(key, response);
  if (const std::string coding = response.header("content-encoding"); is_compression(coding))
    return RemotePiece{.coding = coding};
  if (response.status == 200 && !response.is_cut)
    return RemotePiece{0, std::ssize(response.body), std::move(response.body), version};
  if (response.is_cut) {
    const Index total = to_integer(response.header("content-length")).value_or(0);
    if (response.status == 200 && total > std::ssize(response.body))
      return RemotePiece{0, total, std::move(response.body), version};
    fail(ErrorKind::unsupported,
         "{}: the server does not send ranges of bytes, but more than the {} asked for. Copy the "
         "data here first.",
         store.name(key), format_bytes(size));
  }
  const std::string given = response.header("content-range");
  const std::size_t space = given.find(' ');
  const auto first = to_integer(given.substr(space + 1, given.find('-') - space - 1));
  const auto total = to_integer(given.substr(given.find('/') + 1));
  const std::string ends = given.substr(0, given.find('/'));
  const auto last = to_integer(ends.substr(ends.find('-') + 1));
  if (!first || !last || !total || *first < 0 || *last < *first || *last >= *total ||
      *last - *first + 1 != std::ssize(response.body))
    fail(ErrorKind::io, "{}: the server answers with the range '{}'.", store.name(key), given);
  return RemotePiece{*first, *total, std::move(response.body), version};
}

class RemoteBlob final : public Blob {
 public:
  RemoteBlob(std::shared_ptr<const RemoteStore> store, std::string_view key, RemotePiece first)
      : store_(std::move(store)), key_(key), first_(std::move(first)) {}

  Index size() const override { return first_.total; }
  std::string version() const override { return Blob::version() + " " + first_.version; }

  void read(Index offset, Bytes out) const override {
    if (offset + std::ssize(out) > size())
      fail(ErrorKind::corrupt, "{}: it is truncated.", store_->name(key_));
    take(first_, offset, out);
    while (!out.empty() && !lacks_ranges_) {
      const Index size = std::min(std::ssize(out), longest_range);
      http::Response response =
          ask_for_range(*store_, key_, fmt::format("{}-{}", offset, offset + size - 1), size);
      const bool is_whole = response.status == 200;
      const auto piece = piece_of(*store_, key_, std::move(response), size);
      if (!piece || piece->total != first_.total || piece->version != first_.version)
        fail_changed();
      if (take(*piece, offset, out)) continue;
      if (!is_whole)
        fail(ErrorKind::io, "{}: the server answers with other bytes than were asked for.",
             store_->name(key_));
      lacks_ranges_ = true;
    }
    if (!out.empty()) downloaded().read(offset, out);
  }

 private:
  static constexpr Index longest_range = 16 * mebibyte;

  /// Copies what the piece has of the range, and advances `offset` and `out`. Returns whether it
  /// had any.
  static bool take(const RemotePiece& piece, Index& offset, Bytes& out) {
    const Index size = std::min(piece.offset + std::ssize(piece.bytes) - offset, std::ssize(out));
    if (offset < piece.offset || size <= 0) return false;
    std::memcpy(out.data(), &piece.bytes[offset - piece.offset], size);
    offset += size;
    out = out.subspan(size);
    return true;
  }

  [[noreturn]] void fail_changed() const {
    fail(ErrorKind::io, "{}: it has changed while it was read.", store_->name(key_));
  }

  /// Downloads the object once, into a temporary file that has no name, so that a kill leaves
  /// nothing behind.
  const File& downloaded() const {
    const Waiting waiting;
    const std::scoped_lock lock(mutex_);
    if (copy_) return *copy_;
    const std::string folder = environment("TMPDIR");
    std::string name = Path(folder.empty() ? "/var/tmp" : folder) / "voxmill-XXXXXX";
    const int descriptor = ::mkstemp(name.data());
    if (descriptor < 0) fail_system(name, "make this temporary file for a download", errno);
    ::close(descriptor);
    const File writing = File::reopen(name);
    auto copy = std::make_unique<File>(File::open(name));
    ::unlink(name.c_str());
    const http::Response response = store_->ask(
        key_,
        {.limit = size(), .receive = [&](Index at, ConstBytes data) { writing.write(at, data); }});
    if (response.status != 200) store_->refuse(key_, response);
    if (response.is_cut || copy->size() != size() || version_of(response) != first_.version)
      fail_changed();
    copy_ = std::move(copy);
    return *copy_;
  }

  std::shared_ptr<const RemoteStore> store_;
  std::string key_;
  RemotePiece first_;
  mutable std::atomic<bool> lacks_ranges_ = false;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<File> copy_;
};

}  // namespace

std::optional<RemotePiece> fetch_edge(const RemoteStore& store, std::string_view key, Index edge) {
  const Index size = std::abs(edge);
  http::Response response = ask_for_range(
      store, key, edge < 0 ? fmt::to_string(edge) : fmt::format("0-{}", edge - 1), size);
  // Some servers refuse a range that counts from the end. Any other range tells the object's size.
  const int status = response.status;
  if (edge < 0 && (status == 400 || status == 416 || status == 501))
    response = ask_for_range(store, key, "0-0", size);
  return piece_of(store, key, std::move(response), size);
}

RemotePiece fetch_decoded(const RemoteStore& store, std::string_view key) {
  http::Response response = store.ask(key, {.limit = most_json_bytes, .decodes = true});
  if (response.status != 200) store.refuse(key, response);
  if (response.is_cut)
    fail(ErrorKind::unsupported,
         "{}: it comes compressed, and unpacks to more than the limit of {}.", store.name(key),
         format_bytes(most_json_bytes));
  return {0, std::ssize(response.body), std::move(response.body)};
}

std::unique_ptr<Blob> make_remote_blob(std::shared_ptr<const RemoteStore> store,
                                       std::string_view key, RemotePiece first) {
  return std::make_unique<RemoteBlob>(std::move(store), key, std::move(first));
}

}  // namespace voxmill
