#include "zarr/remote_chunks.h"

#include <atomic>

#include "base/error.h"

namespace voxmill::zarr {
namespace {

/// To remember more absent chunks would take memory that no plan has counted.
constexpr Index most_watched_files = Index{1} << 24;

/// The store of one array, as that array's readers see it.
class WatchedChunks final : public Store {
 public:
  WatchedChunks(const Array& array, bool may_be_empty, std::function<bool()> is_rightly_empty)
      : store_(array.store),
        is_rightly_empty_(std::move(is_rightly_empty)),
        key_(array.key),
        metadata_key_(join_key(key_, array.node.format == 3 ? "zarr.json" : ".zarray")),
        files_(Grid{array.file}.cells(Box::of(array.shape))),
        dimensions_(array.dimensions),
        may_be_nested_(array.node.format == 2 && array.dimensions > 1 && !store_->can_list() &&
                       array.node.document["dimension_separator"].is_null()),
        absent_(may_be_empty || files_.size() > most_watched_files ? 0
                                                                   : ceil_div(files_.size(), 64)) {}

  std::unique_ptr<Blob> open_for_pieces(std::string_view key, Index edge) const override {
    std::unique_ptr<Blob> blob =
        may_be_nested_ ? open_either(key, edge) : open_as(false, key, edge);
    if (!blob && found_ == Found::none) count_absent(key);
    return blob;
  }

  std::string name(std::string_view key) const override {
    return store_->name(found_ == Found::nested ? nested(key) : std::string(key));
  }
  std::unique_ptr<Blob> open(std::string_view key) const override { return store_->open(key); }
  std::unique_ptr<Upload> create(std::string_view key) const override {
    return store_->create(key);
  }
  bool has(std::string_view key) const override { return store_->has(key); }
  Index blob_bytes() const override { return store_->blob_bytes(); }
  bool is_distant() const override { return true; }
  std::vector<std::string> list(std::string_view prefix) const override {
    return store_->list(prefix);
  }
  bool can_list() const override { return store_->can_list(); }
  void put_durably(std::string_view key, ConstBytes data) const override {
    store_->put_durably(key, data);
  }

 private:
  enum class Found : std::uint8_t { none, as_stated, nested };

  std::string nested(std::string_view key) const {
    std::string other(key);
    std::replace(other.begin() + std::ssize(key_), other.end(), '.', '/');
    return other;
  }

  std::unique_ptr<Blob> open_as(bool is_nested, std::string_view key, Index edge) const {
    auto blob = store_->open_for_pieces(is_nested ? nested(key) : std::string(key), edge);
    if (blob) found_ = is_nested ? Found::nested : Found::as_stated;
    return blob;
  }

  std::unique_ptr<Blob> open_either(std::string_view key, Index edge) const {
    if (const Found found = found_; found != Found::none)
      return open_as(found == Found::nested, key, edge);
    try {
      if (auto blob = open_as(false, key, edge)) return blob;
    } catch (const Error&) {
      // A bucket may deny access to what it does not have.
      if (auto blob = open_as(true, key, edge)) return blob;
      throw;
    }
    return open_as(true, key, edge);
  }

  void count_absent(std::string_view key) const {
    if (absent_.empty()) return;
    // A key ends with the indices of its file, and one character between them.
    Shape position{};
    for (int axis = rank - 1; axis >= rank - dimensions_; --axis) {
      const std::size_t start = key.find_last_of("./") + 1;
      position[axis] = to_integer(key.substr(start)).value_or(0);
      key = key.substr(0, start > 0 ? start - 1 : 0);
    }
    const Index number = files_.offset(position);
    const std::uint64_t bit = std::uint64_t{1} << (number % 64);
    if ((absent_.at(number / 64).fetch_or(bit) & bit) == 0) ++absent_count_;
    // An array that has moved gets an error of its own from the reader.
    if (absent_count_ < files_.size() || is_excused_ || !store_->has(metadata_key_)) return;
    is_excused_ = is_rightly_empty_ && is_rightly_empty_();
    if (!is_excused_)
      fail({ErrorKind::not_found, "no_chunk_on_server"},
           "the server has no chunk at all of this array. Check that its upload is complete. To "
           "read an array that is meant to be empty, copy it here.");
  }

  StorePtr store_;
  std::function<bool()> is_rightly_empty_;
  mutable std::atomic<bool> is_excused_ = false;
  std::string key_;
  std::string metadata_key_;
  Box files_;
  int dimensions_;
  bool may_be_nested_;
  mutable std::atomic<Found> found_ = Found::none;
  mutable std::vector<std::atomic<std::uint64_t>> absent_;  ///< A bit for each file.
  mutable std::atomic<Index> absent_count_ = 0;
};

}  // namespace

Array watch_remote_chunks(Array array, bool may_be_empty, std::function<bool()> is_rightly_empty) {
  if (array.store->is_distant())
    array.store = std::make_shared<WatchedChunks>(array, may_be_empty, std::move(is_rightly_empty));
  return array;
}

}  // namespace voxmill::zarr
