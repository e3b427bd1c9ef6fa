// libzip reads the directory and finds where an entry's data begins. Its handles serve one thread,
// so the data itself is read from there with pread, by any number at once.

#include <pthread.h>
#include <sys/stat.h>
#include <zip.h>

#include <map>
#include <mutex>

#include "base/bytes.h"
#include "base/error.h"
#include "base/fingerprint.h"
#include "codec/checksum.h"
#include "codec/compressors.h"
#include "codec/gzip_file.h"
#include "store/remote/remote.h"
#include "store/zip.h"

namespace voxmill {
namespace {

/// The number of places in a deflated entry from which reading can start.
constexpr Index checkpoints = 24;

/// The library makes room for as many entries as the archive declares. More than 65,535 need a
/// ZIP64 record, which a locator near the end points to.
void check_entry_count(const File& file) {
  constexpr Index locator_bytes = 20;
  constexpr Index count_offset = 32;
  std::string tail(std::min(file.size(), 65 * kibibyte), '\0');
  file.read(file.size() - std::ssize(tail), std::as_writable_bytes(std::span(tail)));
  for (std::size_t end = locator_bytes; (end = tail.find("PK\x05\x06", end)) != std::string::npos;
       ++end) {
    const std::string_view locator = std::string_view(tail).substr(end - locator_bytes);
    const auto offset = load<Index>(&bytes_of(locator)[8]);
    std::array<std::byte, count_offset + 8> record{};
    if (!locator.starts_with("PK\x06\x07") || offset < 0 ||
        offset > file.size() - std::ssize(record))
      continue;
    file.read(offset, record);
    const auto count = load<std::uint64_t>(&record[count_offset]);
    if (text_of(record).starts_with("PK\x06\x06") && count > most_zip_entries) {
      fail(ErrorKind::unsupported,
           "the zip archive has {} entries, and at most {} are read. Unpack it first.", count,
           most_zip_entries);
    }
  }
}

/// Guards libzip. A fork waits until no thread is in the library.
std::mutex& library_mutex() {
  static std::mutex* const mutex = [] {
    ::pthread_atfork([] { library_mutex().lock(); }, [] { library_mutex().unlock(); },
                     [] { library_mutex().unlock(); });
    return new std::mutex;
  }();
  return *mutex;
}

/// Returns an entry's name with "/" between its parts, where Windows' tools may write "\". The
/// result is empty for an entry that is to be ignored.
std::string clean_name(std::string name) {
  std::ranges::replace(name, '\\', '/');
  std::vector<std::string_view> parts = split(name, '/');
  std::erase_if(parts, [](std::string_view part) { return part.empty() || part == "."; });
  if (std::ranges::count(parts, "..") > 0)
    fail(ErrorKind::corrupt, "the archive's entry '{}' leads out of it.", name);
  if (parts.empty() || name.ends_with('/') || parts[0] == "__MACOSX") return {};
  return fmt::to_string(fmt::join(parts, "/"));
}

struct Entry {
  Index offset = 0;
  Index stored_size = 0;
  Index size = 0;
  std::uint32_t crc = 0;
  bool deflated = false;
};

class Archive {
 public:
  explicit Archive(const Path& path)
      : file_(std::make_shared<File>(File::open(path))), size_(file_->size()) {
    check_entry_count(*file_);
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t* const source = zip_source_function_create(&Archive::serve, this, &error);
    if (source != nullptr) zip_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
    if (!zip_) {
      zip_source_free(source);
      const std::string reason = zip_error_strerror(&error);
      zip_error_fini(&error);
      fail(ErrorKind::corrupt, "the zip archive is truncated or damaged ({}).", reason);
    }
    auto unclaimed = static_cast<std::uint64_t>(size_);
    // Of entries with one name the last counts: that is how zarr-python changes attributes.
    for (Index i = 0; i < zip_get_num_entries(zip_.get(), 0); ++i) {
      const char* const stored = zip_get_name(zip_.get(), i, 0);
      const std::string name = clean_name(stored != nullptr ? stored : "");
      if (!name.empty()) names_[name] = i;
      zip_stat_t status;
      if (zip_stat_index(zip_.get(), i, 0, &status) != 0) continue;
      deflates_ = deflates_ || status.comp_method != ZIP_CM_STORE;
      // Entries that share their bytes could unpack to any size.
      if (status.comp_size > unclaimed) {
        fail(ErrorKind::corrupt,
             "the zip archive is damaged: its entries overlap, or need more than its {} bytes.",
             size_);
      }
      unclaimed -= status.comp_size;
    }
    if (const auto top = list(""); top.size() == 1 && !has(top[0])) wrapper_ = top[0];
  }
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive() = default;

  const std::shared_ptr<const File>& file() const { return file_; }
  bool deflates() const { return deflates_; }
  const std::string& wrapper() const { return wrapper_; }
  bool has(const std::string& key) const { return names_.contains(key); }

  std::vector<std::string> list(const std::string& folder) const {
    const std::string prefix = folder.empty() ? "" : folder + "/";
    std::vector<std::string> found;
    for (auto at = names_.lower_bound(prefix);
         at != names_.end() && at->first.starts_with(prefix);) {
      const std::size_t slash = at->first.find('/', prefix.size());
      found.push_back(at->first.substr(0, slash).substr(prefix.size()));
      // "0" is the character after "/".
      at = slash == std::string::npos ? std::next(at)
                                      : names_.lower_bound(prefix + found.back() + "0");
    }
    // A name may be that of an entry and of a folder.
    std::ranges::sort(found);
    found.erase(std::ranges::unique(found).begin(), found.end());
    return found;
  }

  Entry locate(const std::string& key) {
    const std::scoped_lock lock(library_mutex());
    const Index index = names_.at(key);
    zip_stat_t status;
    if (zip_stat_index(zip_.get(), index, 0, &status) != 0) fail_entry();
    if (status.encryption_method != ZIP_EM_NONE)
      fail(ErrorKind::unsupported, "the entry is encrypted. Unpack the archive first.");
    if (status.comp_method != ZIP_CM_STORE && status.comp_method != ZIP_CM_DEFLATE) {
      fail(ErrorKind::unsupported,
           "the entry is packed by zip's method {}, and only deflate is read. Unpack the archive "
           "first.",
           status.comp_method);
    }
    Entry entry{0, static_cast<Index>(status.comp_size), static_cast<Index>(status.size),
                status.crc, status.comp_method == ZIP_CM_DEFLATE};
    if (entry.size < 0 || (!entry.deflated && entry.size != entry.stored_size)) fail_entry();
    if (entry.size / most_inflation > entry.stored_size) {
      fail(ErrorKind::corrupt,
           "the entry declares {} for {} in the archive, and deflate shrinks at most {} times.",
           format_bytes(entry.size), format_bytes(entry.stored_size), most_inflation);
    }
    if (entry.size == 0) return {};
    // The library does not tell an entry's place, but goes there for its first byte.
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> opened(
        zip_fopen_index(zip_.get(), index, ZIP_FL_COMPRESSED), zip_fclose);
    char first = 0;
    if (!opened || zip_fread(opened.get(), &first, 1) != 1 || last_read_.size() != 1) fail_entry();
    entry.offset = last_read_.begin;
    if (entry.stored_size < 0 || entry.stored_size > size_ - entry.offset) fail_entry();
    return entry;
  }

 private:
  [[noreturn]] static void fail_entry() {
    fail(ErrorKind::corrupt, "the entry of the zip archive is damaged.");
  }

  Index read(void* data, Index size) {
    size = std::min(size, size_ - position_);
    try {
      file_->read(position_, {static_cast<std::byte*>(data), static_cast<std::size_t>(size)});
    } catch (const std::exception&) {
      return -1;
    }
    last_read_ = {position_, position_ + size};
    position_ += size;
    return size;
  }

  static zip_int64_t serve(void* state, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    Archive& self = *static_cast<Archive*>(state);
    zip_error_t error;
    zip_error_init(&error);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_READ:
        return self.read(data, static_cast<Index>(size));
      case ZIP_SOURCE_TELL:
        return self.position_;
      case ZIP_SOURCE_SEEK: {
        const Index to =
            zip_source_seek_compute_offset(self.position_, self.size_, data, size, &error);
        if (to >= 0) self.position_ = to;
        return to >= 0 ? 0 : -1;
      }
      case ZIP_SOURCE_STAT: {
        auto* const status = static_cast<zip_stat_t*>(data);
        zip_stat_init(status);
        status->size = self.size_;
        status->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      }
      case ZIP_SOURCE_ERROR:
        zip_error_set(&error, ZIP_ER_READ, EIO);
        return zip_error_to_data(&error, data, size);
      default:
        return 0;
    }
  }

  std::shared_ptr<const File> file_;
  Index size_;
  Index position_ = 0;
  Range last_read_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_{nullptr, zip_discard};
  std::map<std::string, Index> names_;
  std::string wrapper_;
  bool deflates_ = false;
};

/// The images of a plate share one directory, for as long as any store is open on it.
std::shared_ptr<Archive> open_archive(const Path& path) {
  using Identity = std::tuple<dev_t, ino_t, Index, std::filesystem::file_time_type>;
  static auto* const known = new std::map<Identity, std::weak_ptr<Archive>>;
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) fail_system(path.native(), "open it", errno);
  std::error_code ignored;
  const Identity identity{status.st_dev, status.st_ino, status.st_size,
                          last_write_time(path, ignored)};
  const std::scoped_lock lock(library_mutex());
  std::erase_if(*known, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Archive> archive = (*known)[identity].lock();
  if (!archive) (*known)[identity] = archive = std::make_shared<Archive>(path);
  return archive;
}

class EntryBlob final : public Blob {
 public:
  /// An entry's CRC is checked when it is read in one piece. With `in_order`, it is also checked
  /// when it is read in pieces from its start to its end.
  EntryBlob(const std::shared_ptr<const File>& file, const Entry& entry, bool in_order)
      : file_(file), entry_(entry), in_order_(in_order) {
    if (entry.deflated) {
      inflated_.emplace(file, Range{entry.offset, entry.offset + entry.stored_size},
                        std::max(mebibyte, entry.size / checkpoints));
    }
  }

  Index size() const override { return entry_.size; }

  void read(Index offset, Bytes out) const override {
    if (offset + std::ssize(out) > entry_.size)
      fail(ErrorKind::corrupt, "the entry is truncated: it has {} bytes.", entry_.size);
    if (inflated_) {
      inflated_->read(offset, out);
    } else {
      file_->read(entry_.offset + offset, out);
    }
    if (is_damaged(offset, out))
      fail(ErrorKind::corrupt, "the entry is damaged: its checksum in the archive does not match.");
  }

 private:
  bool is_damaged(Index offset, ConstBytes data) const {
    if (std::ssize(data) == entry_.size) return checksum_crc32(data) != entry_.crc;
    if (!in_order_) return false;
    const std::scoped_lock lock(mutex_);
    if (offset != checked_) return false;
    crc_ = continue_crc32(crc_, data);
    checked_ += std::ssize(data);
    return checked_ == entry_.size && crc_ != entry_.crc;
  }

  std::shared_ptr<const File> file_;
  Entry entry_;
  bool in_order_;
  std::optional<GzipFile> inflated_;
  mutable std::mutex mutex_;
  mutable Index checked_ = 0;
  mutable std::uint32_t crc_ = 0;  ///< The CRC of the first `checked_` bytes.
};

class ZipStore final : public Store {
 public:
  ZipStore(const Path& path, const Path& file)
      : path_(path), archive_(naming(file.native(), [&] { return open_archive(file); })) {
    const std::string inner = clean_name(path.lexically_relative(file));
    const std::string& wrapper = archive_->wrapper();
    const bool named = inner == wrapper || inner.starts_with(wrapper + "/");
    root_ = named ? inner : join_key(wrapper, inner);
  }

  std::string name(std::string_view key) const override { return join_key(path_.native(), key); }

  std::unique_ptr<Blob> open(std::string_view key) const override { return open_entry(key, true); }

  std::unique_ptr<Blob> open_for_pieces(std::string_view key, Index /*edge*/) const override {
    return open_entry(key, false);
  }

  bool has(std::string_view key) const override { return archive_->has(join_key(root_, key)); }

  std::vector<std::string> list(std::string_view prefix) const override {
    return archive_->list(join_key(root_, prefix));
  }

  /// An entry changes only with the whole archive, which is stamped as one file.
  std::string version(std::string_view key) const override { return has(key) ? "entry" : ""; }

  Index blob_bytes() const override {
    return archive_->deflates() ? (checkpoints + 6) * GzipFile::checkpoint_bytes : 0;
  }

  std::unique_ptr<Upload> create(std::string_view key) const override {
    require_folder(name(key));
    return nullptr;
  }

  void put_durably(std::string_view key, ConstBytes /*data*/) const override { create(key); }

 private:
  std::unique_ptr<Blob> open_entry(std::string_view key, bool in_order) const {
    if (!has(key)) return nullptr;
    const Entry entry = naming(name(key), [&] { return archive_->locate(join_key(root_, key)); });
    return std::make_unique<EntryBlob>(archive_->file(), entry, in_order);
  }

  Path path_;
  std::shared_ptr<Archive> archive_;
  std::string root_;
};

}  // namespace

bool is_zip(const Path& path) {
  if (!is_file(path)) return false;
  const std::string start = File::open(path).read_start(4);
  return start == "PK\x03\x04" || start == "PK\x05\x06";
}

Path archive_of(const Path& path) {
  if (is_url(path)) return {};
  Path at = path;
  while (at.has_relative_path() && !is_present(at)) at = at.parent_path();
  return is_zip(at) ? at : Path();
}

bool can_be_store(const Path& path) {
  return is_url(path) || is_folder(path) || !archive_of(path).empty();
}

StorePtr open_store(const Path& path) {
  const Path archive = archive_of(path);
  return archive.empty() ? open_writable_store(path) : std::make_shared<ZipStore>(path, archive);
}

void require_folder(const Path& path) {
  check_url(path);
  if (is_url(path))
    fail(ErrorKind::unsupported,
         "{}: only a folder is changed in place. Convert it to a new output.", path.native());
  if (!archive_of(path).empty()) {
    fail(ErrorKind::unsupported,
         "{}: a zip archive cannot be changed in place. Unpack it, or convert it to a new output.",
         path.native());
  }
}

}  // namespace voxmill
